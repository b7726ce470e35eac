"""The businesses in the City of Melbourne's census, split once into those to learn from and those to be judged on."""

import os
import random
import tomllib
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import polars as pl

from benchmarks import sized
from brp.categorisation.words import words_of

CONSUMER_TRADES = ("GROCERIES", "EATING_OUT", "SHOPPING", "HEALTH", "PERSONAL_CARE", "TRAVEL")
_LOTS = 5
_PREFIXES = ("", "", "", "", "SQ *", "ZLR*", "SMP*", "EFTPOS ", "POS W/D ", "VISA DEBIT PURCHASE CARD 4821 ")
_WIDTHS = (12, 16, 20, 22, 22, 25, 25, 40)
_ENDINGS = ("", "", " AU", " AUS", " VIC", " NZ", " NSW AUS Card xx4821", "-14:32")
_CITIES = "Melbourne, Melbourne, Sydney, Auckland, Wellington, Perth, Dunedin"
_SUBURBS_TO_LEARN = """
Carlton, Southbank, Docklands, Kensington, Parkville, Glen Iris, Te Aro, Mt Eden, Surry Hills, Toowong, Subiaco,
Glenelg, Yarrawonga, Kurri Kurri, Ohakune, Waipu, Pimpama, Wendouree, Tikipunga, Balcatta, Ulverstone,
Gungahlin, Mosgiel, North Ryde, South Yarra, West End, East Tamaki, Port Chalmers, Royal Oak, Grey Lynn, Lower Hutt,
Palm Beach, Albert Park, Mount Barker, Spring Creek, Golden Grove, Lake Haven, Fortitude Valley,
Wheelers Heights, Flat Bush, Three Kings
"""
_SUBURBS_TO_ASK = """
Malvern, Elsternwick, Leichhardt, Nundah, Unley, Cottesloe, Mt Albert, Te Awamutu, Merivale, Hataitai, Orakei, Kiama,
Broadbeach, Moonee Ponds, North Lakes, Victoria Park, Raglan, Otorohanga, Greytown, Sandy Bay
"""
"""The businesses that are held out are in suburbs that training never shows, as a real statement's would be."""


def businesses() -> pl.DataFrame | None:
    """Read each business's `name`, `label` and `lot`, or give None if BRP_REAL_FILES does not have the census.

    The lot comes from the name's first word, so that the branches of one business are all in one lot. Lot 0 is held
    out: nothing is trained or tuned on it.
    """
    file = Path(os.environ.get("BRP_REAL_FILES", "absent"), "cards", "melbourne_businesses_2021.csv.gz")
    if not file.exists():
        return None
    rows = pl.read_csv(file).select(
        name="trading_name", label=pl.col("anzsic_code").replace_strict(_labels(), default=None)
    )
    lots = [crc32(first_word(name).encode()) % _LOTS for name in rows["name"]]
    return rows.with_columns(lot=pl.Series(lots)).drop_nulls().gather_every(sized(1, 20))


class Descriptor(NamedTuple):
    text: str
    name: str
    """This is as much of the business's name as the text has."""
    place: str | None


def as_on_a_statement(name: str, chance: random.Random, is_held_out: bool = False) -> Descriptor:
    """Cut a name to the width of a bank's field, and perhaps add a processor's prefix, a number and a place."""
    text = cut = name.upper()[: chance.choice(_WIDTHS)].strip()
    place = None
    if chance.random() < 0.15:
        text += f" {chance.randrange(100, 9999)}"
    if chance.random() < 0.6:
        places = _CITIES if chance.random() < 0.4 else _SUBURBS_TO_ASK if is_held_out else _SUBURBS_TO_LEARN
        place = chance.choice(places.split(",")).strip()
        text += f" {place}"
    return Descriptor(chance.choice(_PREFIXES) + text + chance.choice(_ENDINGS), cut, place)


def first_word(name: str) -> str:
    return next((word for word in words_of(name) if word != "THE"), "")


def _labels() -> dict[int, str]:
    table = tomllib.loads(Path(__file__).with_name("industries.toml").read_text("utf-8"))
    entries = [(entry, label) for label, classes in table.items() for entry in classes.split()]
    entries.sort(key=lambda each: "-" not in each[0])
    return {code: label for entry, label in entries for code in range(int(entry[:4]), int(entry[-4:]) + 1)}
