import csv
import json
from importlib.resources import files
from io import StringIO
from pathlib import Path

import boto3
import numpy as np
import pytest

from brp.categorisation import starter_model
from brp.categorisation.announcing import PAYLOAD
from brp.categorisation.categories import by_mcc, known_categories, moved_categories, starter
from brp.categorisation.directory import chains
from brp.categorisation.matching import Matcher
from brp.categorisation.words import without_noise
from tests.categorisation.asking import categorised, chain_of
from tests.fixtures.iam import only_allowing

MATCHER = Matcher(chains([]))
DIRECTORY = "chain,category_l1,category_l2,location,latitude,longitude,logo_path\n"
DIRECTORY += "Caltex,,,Parnell,-36.85,174.78,logos/caltex.png\n"


@pytest.mark.parametrize(
    ("descriptor", "chain"),
    [
        ("POS W/D PAK N SAVE ROYAL OAK-14:32", "PAK'nSAVE"),
        ("4835-****-****-1234 Countdown Ponsonby Auckland NZL", "Countdown"),
        ("VISA DEBIT PURCHASE CARD 1234 WOOLWORTHS 1248 BONDI NSW AUS", "Woolworths"),
        ("PAYPAL *SPOTIFY 4029357733", "Spotify"),
        ("UBER *EATS HELP.UBER.COM", "Uber Eats"),
        ("UBER *TRIP", "Uber"),
        ("COLES EXPRESS 1702", "Coles Express"),
        ("Z GREENLANE", "Z Energy"),
        ("MITRE 10 MEGA ALBANY", "Mitre 10"),
        ("7-ELEVEN 2145", "7-Eleven"),
        ("WOOLWROTHS METRO", "Woolworths"),
        ("CHEMIST WAREH", "Chemist Warehouse"),
        ("BUNNIGS 456000", "Bunnings"),
        ("4835-****-****-1234 Df Countdown Mt Eden", "Countdown"),
        ("Visa Purchase 12Nov Mcdonalds Sydney", "McDonald's"),
        ("V1234 12/11 COLES 0584 RICHMOND 74940526", "Coles"),
        ("REFUND KMART", "Kmart"),
        ("UBER ETAS", "Uber Eats"),
        ("COLES EXPR", "Coles Express"),
        ("WOOLWORTHS PETONE", "Woolworths"),
        ("COLES BAY ST", "Coles"),
        ("COLES BAY VILLAGE", "Coles"),
        ("BP BAY OF ISLANDS", "BP"),
        ("BP SMITH ST", "BP"),
        ("COLES BAY KAYAKS", None),
        ("MCDONALDS RD STORE", None),
        ("MCDONALD J R", None),
        ("WOOLWORTHS GROUP PAYROLL", None),
        ("COLES PLUMBING", None),
        ("SHELL BEACH CAFE", None),
        ("WAREHOUSE 13", None),
        ("MOBILE MECHANIC", None),
        ("COUNTY DOWNS FARM", None),
        ("THE LOFT", None),
        ("VISA AUSTRALIA", None),
        ("SERVICENOW", None),
        ("CAR PARK LOT 115", None),
        ("***", None),
    ],
)
def test_a_descriptor_gives_its_chain_or_none(descriptor, chain):
    (match,) = MATCHER.match([without_noise(descriptor)])
    assert (match and match.chain.name) == chain


def test_an_everyday_word_is_sure_only_alone():
    matches = MATCHER.match([without_noise(each) for each in ("FARMERS 0042 NZL", "FARMERS MARKET")])
    assert [match.confidence for match in matches] == [0.98, 0.8]


def test_a_name_cut_where_it_could_be_two_chains_is_only_a_guess():
    matches = MATCHER.match([without_noise(each) for each in ("NEW WORLD F", "NEW WORLD FEILDING")])
    assert [(match.chain.name, match.confidence) for match in matches] == [("New World", 0.8), ("New World", 0.98)]


def test_a_name_that_is_a_letter_from_a_chain_s_is_automatic_only_if_no_other_word_casts_doubt(brp):
    strangers = ["NET WORLD SPORTS", "STARLINE PRODUCTION RE", "BAILEY'S HOME H'WR 123", "SERVICES DE TRANSPORTA"]
    rows = categorised(brp, "\n".join(["description", "NEW WOLRD PETONE", "BUNNIGS 456 CHURCH ST", *strangers, ""]))
    named = [chain_of(row) if row["routing"] == "AUTO" else None for row in rows]
    assert named == ["New World", "Bunnings", None, None, None, None]


def test_the_starter_tables_agree_and_every_chain_finds_itself():
    names = [chain.name for chain in chains([])]
    assert [match.chain.name for match in MATCHER.match(list(map(without_noise, names)))] == names
    assert (len(names) >= 600, {*starter("chains"), *starter("words")} <= known_categories()) == (True, True)
    assert (by_mcc()["5541"][0], by_mcc()["3025"][0]) == ("TRANSPORT/FUEL", "TRAVEL/FLIGHTS")


def test_at_first_install_the_directory_the_mcc_and_the_name_each_give_a_category(brp):
    rows = ["Countdown,5411,1", "ACME,5541,1", "JOE'S CAFE,5999,$4.50", "XQZ LTD,,1", "ACME,x,1", ",,1"]
    found = categorised(brp, "\n".join(["description,mcc,amount", *rows, ""]))
    assert [(row["category_l1"], row["category_source"], row["routing"], row["error"]) for row in found] == [
        ("GROCERIES", "directory", "AUTO", None),
        ("TRANSPORT", "mcc", "AUTO", None),
        ("EATING_OUT", "name", "AUTO", None),
        ("OTHER", "name", "OTHER", None),
        (None, None, None, "mcc is not four digits"),
        (None, None, None, "description is empty"),
    ]
    assert (tuple(found[0])[:11], found[0]["logo_url"], (brp.folder / "home/warehouse.duckdb").exists()) == (
        PAYLOAD,
        None,
        False,
    )


def test_a_file_as_people_save_it_gives_the_same_rows(brp):
    clean = categorised(brp, "posting_id,description,amount,mcc,posted_at\n007,Z Kapiti,12.50,742,2026-11-20\n")
    resaved = (
        "Statement\r\n\r\nPosting ID;Description;Amount;MCC;Posted At\r\n007;Z Kapiti;12,50;0742;20/11/2026\r\n;;;;\r\n"
    )
    assert (categorised(brp, resaved.encode("utf-16")), clean[0]["posting_id"], clean[0]["mcc"]) == (
        clean,
        "007",
        "0742",
    )
    assert categorised(brp, "description\n") == []
    brp("categorise", brp.file("text\nx\n")).failed("FILE_UNRECOGNISED")


def test_locations_maps_and_logos_come_from_the_bank_s_directory(brp, aws, web):
    boto3.client("s3").create_bucket(
        Bucket="assets", CreateBucketConfiguration={"LocationConstraint": "ap-southeast-2"}
    )
    web.answers = ["<html>", b"\x89PNG map"]
    brp.set(
        merchant_directory=brp.file(DIRECTORY), merchant_cdn_url="https://cdn.example.com", merchant_bucket="assets"
    )
    brp.set(map_url=f"{web.url}/{{longitude}},{{latitude}}?key=hunter2")
    assert categorised(brp, "description\nCALTEX PARNELL\n")[0]["merchant_location_map_url"] is None
    brp("categories", "maps").failed("FILE_UNRECOGNISED")
    with only_allowing("merchant_maps"):
        printed = brp("categories", "maps").succeeded().out
    path = next(csv.DictReader(StringIO(printed)))["map_path"]
    assert (web.requests[-1].path, boto3.client("s3").get_object(Bucket="assets", Key=path)["Body"].read()) == (
        "/174.78,-36.85?key=hunter2",
        b"\x89PNG map",
    )

    brp.set(merchant_directory=brp.file(printed))
    here, elsewhere = categorised(brp, "description\nCALTEX PARNELL 0042\nCALTEX TAKAPUNA\n")
    assert (here["merchant_name"], here["merchant_location_map_url"]) == (
        "Caltex \N{EN DASH} Parnell",
        f"https://cdn.example.com/{path}",
    )
    assert [elsewhere[name] for name in PAYLOAD[3:6]] == [
        "Caltex \N{EN DASH} Takapuna",
        "https://cdn.example.com/logos/caltex.png",
        None,
    ]
    brp.set(merchant_directory=brp.file(DIRECTORY.replace("-36.85", "-136.85")))
    assert "line 2: latitude" in brp("categorise", brp.file("description\nx\n")).failed("SETTING_INVALID").err


def test_the_starter_model_is_small_holds_only_weights_and_knows_trades_that_no_table_lists(brp):
    file = Path(starter_model.__file__).with_name("data") / starter_model.FILE
    with np.load(file) as parts:
        texts = {text for part in parts.values() if part.dtype.kind == "U" for text in part.tolist()}
    assert (file.stat().st_size < 2**20, texts <= known_categories()) == (True, True)
    rows = categorised(brp, "description\nSQ *GOLDEN WOK KITCHE PETONE\nTOTARA PHYSI\nHARBOURSIDE MOTOR LODGE\n")
    assert [row["category_l1"] for row in rows] == ["EATING_OUT", "HEALTH", "TRAVEL"]


def test_the_event_s_schema_lists_every_category(brp):
    schema = json.loads((files("brp.delivery") / "schemas/transactions_categorised.json").read_text())
    first, second = (schema["properties"][name]["enum"] for name in ("category_l1", "category_l2"))
    every = [name.split("/") for name in (*known_categories(), *moved_categories())]
    assert (set(first), set(second)) == ({each[0] for each in every}, {(*each, None)[1] for each in every})
