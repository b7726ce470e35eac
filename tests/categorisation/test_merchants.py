"""A merchant's name and place, from its descriptor alone and from the bank's list of places."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import brp as library
from brp.bootstrap import bootstrap
from brp.categorisation.directory import chains
from brp.categorisation.enrichment import Enricher
from brp.categorisation.matching import Matcher
from brp.categorisation.places import SCHEMA, Places
from brp.categorisation.postings import RESULTS, append_results
from brp.categorisation.shops import merchant_id, read_shop
from brp.categorisation.statements import Reading, read_frame
from tests.categorisation.asking import categorised

MATCHER = Matcher(chains([]))
DASH = " \N{EN DASH} "
PLACES = [
    ("Carlton", "EATING_OUT/BAR", "Carlton", -37.8, 144.97),
    ("The Quiet Heron & Sons Pty Ltd", "SHOPPING/CLOTHING", "Auckland", -36.851, 174.744),
    ("Quiet Heron Lounge", "EATING_OUT/BAR", "Dunedin", -45.87, 170.5),
    ("Caltex", "TRANSPORT/FUEL", "Parnell", -36.86, 174.78),
    ("Subway Works", "HOME/HARDWARE", None, None, None),
    ("Blue Kereru", "EATING_OUT/CAFE", "Petone", -41.22, 174.87),
    ("Blue Kereru", "HEALTH/MEDICAL", "Napier", -39.49, 176.92),
]


def answer(description, mcc=None, places=None, **others):
    rows = read_frame(pl.DataFrame([{"description": description, "mcc": mcc, **others}]), Reading())
    row = Enricher(MATCHER, places=places).enrich(rows).row(0, named=True)
    return row | {"auto": row["category"] if row["routing"] == "AUTO" and not row["error"] else None}


@pytest.mark.parametrize(
    ("descriptor", "name", "locality", "has_coordinates"),
    [
        ("SQ *LITTLE TUI ESPRESSO Newtown AU", "Little Tui Espresso", "Newtown", False),
        ("ZLR*LITTLE TUI ESPRESSO 4412 NEWTOWN WELLINGTON NZL", "Little Tui Espresso", "Newtown", True),
        ("POS W/D O'BRIEN'S BAKERY PONSO-14:32", "O'Brien's Bakery", "Ponsonby", True),
        ("MCBRIDE AND DAUGHTER PTY LTD RICHMOND VIC Card xx4821", "McBride and Daughter", "Richmond", True),
        ("KŌWHAI CAFÉ MT EDEN", "Kōwhai Café", "Mount Eden", True),
        ("BSM TYRES #12 SYDNEY SOUTH NSW 2000", "BSM Tyres", "Sydney", True),
        ("CAFE 555 GREENLANE", "Cafe 555", "Greenlane", False),
        ("UNIVERSITY OF MELBOURNE", "University of Melbourne", None, False),
        ("MARKET RESEARCH", "Market Research", None, False),
        ("TANG AUSTRALIA", "Tang Australia", None, False),
        ("JOES DINER HAMILTON CA", "Joes Diner Hamilton", None, False),
        ("KINGS BAKERY DUBBO NS AUS Card xx1234 Value Date: 12/03/2026", "Kings Bakery", "Dubbo", True),
        ("GYM 4835-1234-1234-1234", "Gym", None, False),
        ("CAFE NAPIER", "Cafe Napier", "Napier", True),
        ("KEA BOOKS HAMILTON", "Kea Books", "Hamilton", False),
        ("JAMES HAMILTON", "James Hamilton", None, False),
        ("THE TIN CAN", "The Tin Can", None, False),
        ("THE OLD SHIP PERTH GBP 12.50", "The Old Ship", None, False),
        ("CAFE DEL MAR", "Cafe Del Mar", None, False),
        ("DD ACME SWIM SCHOOL JAN", "Acme Swim School", None, False),
        ("ร้านอาหาร", "ร้านอาหาร", None, False),
        ("***", None, None, False),
    ],
)
def test_a_descriptor_gives_a_name_and_a_place(descriptor, name, locality, has_coordinates):
    shop = read_shop(descriptor)
    assert (shop.name, shop.location and shop.location.locality) == (name, locality)
    assert (shop.location and shop.location.location_precision) == ("locality" if has_coordinates else None)


def test_a_merchant_keeps_its_id_however_a_bank_decorates_it():
    chance, ids = random.Random(1), set()
    for _ in range(200):
        parts = (["", "SQ *", "EFTPOS ", "PAYPAL *"], ["LITTLE TUI", "Little Tui Ltd"], ["", " 0421", " #7"])
        parts += (["", " PETONE", " Lower Hutt NZ", " ST KILDA VIC AUS"], ["", "-14:32", " Card xx1234"])
        ids.add(merchant_id(read_shop("".join(map(chance.choice, parts))).name))
    assert ids == {merchant_id("Little Tui")} != {merchant_id("Little Tuis")}


@pytest.mark.parametrize(
    ("description", "mcc", "name", "category"),
    [
        ("CALTEX PARNELL", None, f"Caltex{DASH}Parnell", "TRANSPORT/FUEL"),
        ("PETONE PAK N SAVE", None, f"PAK'nSAVE{DASH}Petone", "GROCERIES/SUPERMARKET"),
        ("NETFLIX.COM MELBOURNE", "5968", "Netflix", "ENTERTAINMENT/MEDIA"),
        ("SPOTIFY P2A1B3 STOCKHOLM", "5735", "Spotify", "ENTERTAINMENT/MEDIA"),
        ("TELSTRA SERVICES MELBOURNE", "4899", "Telstra", "UTILITIES/PHONE_AND_INTERNET"),
        ("AMAZON MARKETPLACE AU SYDNEY SOUTH", "4816", "Amazon", "SHOPPING/GENERAL"),
        ("AMAZON INDOOR PLAYGROUND", "7996", "Amazon Indoor Playground", "ENTERTAINMENT/EVENTS"),
        ("7-ELEVEN 2210 CARLTON", "5541", f"7-Eleven{DASH}Carlton", "TRANSPORT/FUEL"),
        ("LANEWAY ESPRESSO BAR", "5814", "Laneway Espresso Bar", "EATING_OUT/CAFE"),
        ("SMITH MOTORS", "5541", "Smith Motors", "TRANSPORT/FUEL"),
        ("Z CURRY", "5812", "Z Curry", "EATING_OUT/RESTAURANT"),
        *(
            ("COUNTDOWN PONSONBY", none, f"Countdown{DASH}Ponsonby", "GROCERIES/SUPERMARKET")
            for none in ("N/A", "0000")
        ),
        ("Z TE ATATU", None, f"Z Energy{DASH}Te Atatu", "TRANSPORT/FUEL"),
        ("SUNSET MOTOR LODGE", None, "Sunset Motor Lodge", "TRAVEL/ACCOMMODATION"),
        ("KEA HEALTH CLINIC", "5912", "Kea Health Clinic", "HEALTH/PHARMACY"),
        ("KEA RESTAURANT AND BAR", "5812", "Kea Restaurant and Bar", "EATING_OUT/RESTAURANT"),
        ("SARAH JONES", "7230", "Sarah Jones", "PERSONAL_CARE/BEAUTY"),
        ("Osko Payment to SARAH JONES Petone", None, None, "TRANSFERS/TRANSFER"),
    ],
)
def test_the_name_and_the_mcc_are_weighed(description, mcc, name, category):
    row = answer(description, mcc)
    assert (row["merchant_name"], row["auto"], bool(row["merchant_id"])) == (name, category, bool(name))


def test_a_person_s_name_is_no_merchant_even_if_it_is_listed():
    places = Places.of(pl.DataFrame([("David Baker", "HEALTH/MEDICAL", None, None, None)], SCHEMA, orient="row"))
    people = ["J SMITH 12-3456-0123456-00", "JOHN AND MARY SMITH", "MR J A WILSON", "DAVID BAKER", "SARAH NELSON"]
    people += ["AP NGUYEN VAN MINH", "XIAOMING ZHANG"]
    assert {answer(each, places=places)["merchant_name"] for each in people} == {None}


def test_a_purchase_in_another_country_is_in_none_of_our_towns():
    assert [answer("KFC HAMILTON", country=each)["locality"] for each in ("New Zealand", "CA")] == ["Hamilton", None]


@pytest.mark.parametrize(
    ("description", "name", "category", "precision"),
    [
        ("QUIET HERON AND S PONSONBY", "The Quiet Heron & Sons", "SHOPPING/CLOTHING", "merchant"),
        ("SQ *QUIET HERON DUNEDIN", "Quiet Heron Lounge", "EATING_OUT/BAR", "merchant"),
        ("QUIET HERON & SONS", "The Quiet Heron & Sons", "SHOPPING/CLOTHING", None),
        ("QUIET HERON", "Quiet Heron", None, None),
        ("QUIET HERON LOUN NELSON NZ", "Quiet Heron Loun", None, "locality"),
        ("BLUE KERERU NAPIER", "Blue Kereru", "HEALTH/MEDICAL", "merchant"),
        ("BLUE KERERU", "Blue Kereru", None, None),
        ("BLUE KERERU NAPIER USA", "Blue Kereru Napier", None, None),
        ("QUIET HERON LOUNGE AUS", "Quiet Heron Lounge", None, None),
        ("CALTEX PARNELL", f"Caltex{DASH}Parnell", "TRANSPORT/FUEL", "merchant"),
        ("SUBWAY WORKS", "Subway Works", "HOME/HARDWARE", None),
        ("CARLTON CRICKET CLUB INC", "Carlton Cricket Club", None, None),
    ],
)
def test_a_listed_place_is_found_whole_or_cut_within_its_locality(description, name, category, precision):
    row = answer(description, places=Places.of(pl.DataFrame(PLACES, SCHEMA, orient="row")))
    assert (row["merchant_name"], row["auto"], row["location_precision"]) == (name, category, precision)


def overture_place(name, kind, country="NZ", **others):
    box = {"xmin": 174.87, "xmax": 174.87, "ymin": -41.22, "ymax": -41.22}
    address = {"freeform": "1 Jackson St", "locality": "Lower Hutt", "country": country}
    usual = {"confidence": 0.9, "operating_status": "open", "bbox": box, "addresses": [address], "geometry": b"\1"}
    return {"names": {"primary": name}, "categories": {"primary": kind, "alternate": ["shop"]}} | usual | others


def test_a_list_is_imported_from_overture_or_a_table_and_replaces_the_last(brp, each_warehouse):
    asked = "description\nBLUE KERERU PETONE\nZZYZX QWERTY\n"
    places = [overture_place("Blue Kereru", "coffee_shop"), overture_place("Zzyzx Qwerty", "gas_station", "US")]
    places += [overture_place("Zzyzx Qwerty", "bar", operating_status="permanently_closed")]
    pl.DataFrame(places).write_parquet(brp.folder / "places.parquet")
    assert "Imported 1 place" in brp("categories", "places", "places.parquet").succeeded().out
    found = [(row["category_l2"], row["latitude"]) for row in categorised(brp, asked)]
    assert found == [("CAFE", "-41.220000"), (None, None)]

    table = "Our shops\n\nTrading Name;Suburb;MCC;Lat;Lng\nZzyzx Qwerty;;5912;;\nSwapped;Petone;;174,87;-41,22\n"
    assert "1 row with coordinates" in brp("categories", "places", brp.file(table)).succeeded().err
    assert [row["category_source"] for row in categorised(brp, asked)] == ["name", "place"]
    brp("categories", "places", brp.file(b"PAR1 cut short", "cut.parquet")).failed("FILE_UNRECOGNISED")
    brp("categories", "places", brp.file("shop\nx\n")).failed("FILE_UNRECOGNISED")


def test_python_gives_the_command_s_columns_for_a_polars_or_a_pandas_frame(brp):
    given = {"Story": ["CALTEX PARNELL", None], "mcc": [742.0, None], "amount": [-1.234, 2.0]}
    given["date"] = [datetime(2026, 2, 1, 9, 30), None]  # noqa: DTZ001
    frames = (
        library.categorise(each(given), columns={"description": "Story"}, money_out="negative")
        for each in (pl.DataFrame, pd.DataFrame)
    )
    found, from_pandas = frames
    assert (found.equals(from_pandas), found.columns) == (True, list(categorised(brp, "description\nx\n")[0]))
    assert found.select("locality", "mcc", "amount", pl.col("posted_at").dt.day(), "error").rows() == [
        ("Parnell", "0742", Decimal("1.23"), 31, None),
        (None, None, None, None, "description is empty"),
    ]
    mixed = pd.DataFrame({"description": ["COLES", 123], "mcc": [5411, "N/A"], "posting_id": [1, None]})
    assert library.categorise(mixed).select("posting_id", "mcc", "error").rows() == [("1", "5411", None), (None,) * 3]
    with pytest.raises(library.PlatformError, match="no column description"):
        library.categorise(pl.DataFrame(given))


def test_recurring_payments_have_a_period_a_usual_amount_and_a_next_date(brp, each_warehouse):
    start = date(2026, 8, 3)
    paid = [("NETFLIX.COM", amount, date(2026, 8 + at, 15)) for at, amount in enumerate((18.49, 18.49, 20.99, 20.99))]
    paid += [(f"SQ *KEA FITNESS {at}234", 15, start + timedelta(14 * at)) for at in range(3)]
    paid += [("MERCURY NZ", amount, start + timedelta(28 * at)) for at, amount in enumerate((210, 150, 95))]
    paid += [("COUNTDOWN", amount, start + timedelta(7 * at)) for at, amount in enumerate((80, 140, 61, 200))]
    paid += [("KFC", 12, start + timedelta(days)) for days in (0, 7, 40, 43)] + [("SPOTIFY", 15, start)]
    lines = [f"p{at},c1,{name},{amount},{day}" for at, (name, amount, day) in enumerate(paid)]
    brp("categories", "post", brp.file("\n".join(["posting_id,customer_id,description,amount,posted_at", *lines, ""])))
    brp.flow("categorise").succeeded()
    query = "SELECT merchant_name, period, usual_amount, next_date, has_lapsed FROM risk_customer.v_recurring_payments"
    with bootstrap().warehouse.for_customer_data().reading() as session:
        rows = session.rows(f"{query} ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [
        ("Kea Fitness", "fortnightly", Decimal("15.00"), date(2026, 9, 14), True),
        ("Mercury Energy", "four-weekly", Decimal("150.00"), date(2026, 10, 26), False),
        ("Netflix", "monthly", Decimal("20.99"), date(2026, 12, 15), False),
    ]


def test_a_result_from_before_merchants_had_ids_is_given_the_same_one(brp, each_warehouse):
    brp("categories", "post", brp.file("posting_id,customer_id,description,amount\np1,c1,KFC,5\n"))
    brp.flow("categorise").succeeded()
    with bootstrap().warehouse.for_customer_data().writing() as session:
        stored = session.frame(f"SELECT * FROM {RESULTS}").drop("result_seq", "merchant_id")
        append_results(session, stored.with_columns(merchant_name=pl.lit(f"Tūī's Café{DASH}Parnell")))
        (row,) = session.rows("SELECT merchant_id FROM risk_customer.v_categorised_current")
    assert row["merchant_id"] == merchant_id("TUIS CAFE")
