"""Finds the suburb or the town with which some words end. It gives coordinates only if it knows which one is meant."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from math import cos, hypot, radians
from typing import Literal, NamedTuple

from brp.categorisation.categories import starter
from brp.categorisation.words import hint_of, is_personal, trade_of, trade_of_cut, word_list, words_of

NEAR_KM = 30
"""A suburb or a shop is taken to be in a town if it is this near to the town's centre."""
KM_PER_DEGREE = 111
_STATES = frozenset({"ACT", "NSW", "NT", "QLD", "SA", "TAS", "VIC", "WA"})
_ANYWHERE = _STATES | {"NZ"}
_REGIONS = {
    **{state: frozenset({state}) for state in _STATES},
    **dict.fromkeys(("NZ", "NZL", "NEWZEALAND"), frozenset({"NZ"})),
    **dict.fromkeys(("AU", "AUS", "AUST", "AUSTRALIA"), _STATES),
}
_BEFORE_A_COUNTRY = _REGIONS | {state[:2]: frozenset({state}) for state in _STATES}
ABROAD = "ABROAD"
_MOST_WORDS, _SHORTEST_CUT_TOWN = 4, 5
_FAR_LARGER = 10
"""Of several localities that fit, one is meant if it has this many times the people of each other."""
_CITY, _TOWN = 30_000, 3_000
"""A city has suburbs. A place that is smaller than a town is not guessed from the start of its name."""


@dataclass(frozen=True)
class Location:
    locality: str | None
    latitude: float | None = None
    longitude: float | None = None
    location_precision: Literal["locality", "merchant"] | None = None
    """This says whether the coordinates are the merchant's own, or only those of its locality."""


class Locality(NamedTuple):
    name: str
    region: str
    latitude: float | None
    longitude: float | None
    population: int


class Ending(NamedTuple):
    """This says where the words that name a place begin, and what that place is."""

    start: int
    location: Location | None
    country: str | None
    """This is NZ, AU or ABROAD, if anything says which."""


def place_at_end(words: Sequence[str], least: int, is_expected: bool, country: str | None = None) -> Ending:
    """Find the locality, the state and the country with which some words end, leaving at least `least` of them.

    `is_expected` says that a place is likely there, as after a store's number. So it is before a state or a country.
    """
    if _ends_abroad(words, least):
        return Ending(len(words) - 1, None, ABROAD)
    stated = _REGIONS.get("".join(words_of(country)), frozenset()) if country else _ANYWHERE
    end, regions = _regions_at_end(words, least, stated)
    country = ABROAD if not stated else None if regions in (_ANYWHERE, set()) else _country_of(min(regions))
    start, found = _locality_at_end(words[:end], least, is_expected or end < len(words))
    if not found:  # A country that is spelt out, after no locality, is part of the name.
        return Ending(next((at + 1 for at in range(end, len(words)) if len(words[at]) > 4), end), None, country)
    name, found = found[0].name, [each for each in found if each.region in regions]
    if cities := [each for each in found if each.population >= _CITY]:
        inner_start, inner = _locality_at_end(words[:start], least, not least)
        if suburbs := [each for each in inner if any(_is_near(each, city) for city in cities)]:
            start, name, found = inner_start, suburbs[0].name, suburbs
    return Ending(start, _location(name, found) if stated else None, country)


def _ends_abroad(words: Sequence[str], least: int) -> bool:
    """Say whether words end with another country. A code that is a word too needs three words before it."""
    return bool(words) and words[-1] in _listed("abroad") and len(words) > least + 2 * _is_a_word(words[-1])


def _regions_at_end(words: Sequence[str], least: int, regions: frozenset[str]) -> tuple[int, frozenset[str]]:
    """Give where the states and countries at the end of some words begin, and which of `regions` they leave."""
    end, names = len(words), _REGIONS
    while size := next((n for n in (2, 1) if end - n >= least and "".join(words[end - n : end]) in names), 0):
        end, regions = end - size, regions & names["".join(words[end - size : end])]
        names = _BEFORE_A_COUNTRY
    return end, regions


def _location(name: str, found: Sequence[Locality]) -> Location:
    """Give a locality's coordinates too, if its namesakes are all in its country and are far smaller."""
    meant = _the_one_meant(found) if len({_country_of(each.region) for each in found}) == 1 else None
    if meant and meant.latitude is not None:
        return Location(name, meant.latitude, meant.longitude, "locality")
    return Location(name)


def _country_of(region: str) -> str:
    return "NZ" if region == "NZ" else "AU"


def place_of_branch(words: Sequence[str], country: str | None = None) -> Location | None:
    """Find the locality among the words that follow a chain's name. One that names a street is not it."""
    if found := place_at_end(words, 0, True, country).location:
        return found
    if _ends_abroad(words, 0):
        return None
    streets = word_list("streets") | word_list("centres")
    ends = (end for end in range(len(words) - 1, 0, -1) if words[end] not in streets)
    return next(filter(None, (place_at_end(words[:end], 0, False, country).location for end in ends)), None)


def _locality_at_end(words: Sequence[str], least: int, is_expected: bool) -> tuple[int, Sequence[Locality]]:
    """Give where a locality's name starts, and every locality of that name. A whole name comes before a cut one."""
    spelt = [starter("localities")["spellings"].get(word, word) for word in words[-_MOST_WORDS - 1 :]]
    offset, has_part = len(words) - len(spelt), bool(words) and words[-1] in _listed("parts")
    starts = [at for at in range(max(least - offset, 0), len(spelt)) if not _is_joined(words, offset + at)]
    for end in (len(spelt), len(spelt) - 1)[: 1 + has_part]:
        for start in starts:
            name = " ".join(spelt[start:end])
            if name in _by_name() and (is_expected or not _is_a_word(name)):
                return offset + start, _by_name()[name]
    for start in starts:
        found = _by_start().get(name := " ".join(spelt[start:]), ())
        is_likely = is_expected or any(map(trade_of, words[-2:-1])) or any(each.population >= _CITY for each in found)
        if found and (spelt[start + 1 :] or (is_likely and not (_is_a_word(name) or trade_of_cut(name)))):
            return offset + start, found
    return len(words), ()


def _is_joined(words: Sequence[str], at: int) -> bool:
    return at > 0 and words[at - 1] in _listed("joining")


@lru_cache(maxsize=2**14)
def _is_a_word(name: str) -> bool:
    is_a_name = is_personal(name) or name in word_list("family_names")
    return is_a_name or name in _listed("doubtful") or bool(trade_of(name) or hint_of(name))


def _the_one_meant(found: Sequence[Locality]) -> Locality | None:
    ranked = sorted(found, key=lambda each: -each.population)
    return (
        ranked[0]
        if ranked and all(ranked[0].population > _FAR_LARGER * each.population for each in ranked[1:])
        else None
    )


def _is_near(suburb: Locality, city: Locality) -> bool:
    if suburb.latitude is None or suburb.longitude is None or city.latitude is None or city.longitude is None:
        return suburb.region == city.region
    east = (suburb.longitude - city.longitude) * cos(radians(city.latitude))
    return KM_PER_DEGREE * hypot(suburb.latitude - city.latitude, east) <= NEAR_KM


def key_of(name: str) -> str:
    """Spell a locality's name as it is looked up, so that Mt Eden is Mount Eden."""
    words = ("".join(words_of(piece)) for piece in name.split())
    return " ".join(starter("localities")["spellings"].get(word, word) for word in words)


@cache
def localities() -> list[Locality]:
    _, _, *lines = (files(__package__) / "data/localities.csv").read_text("utf-8").splitlines()
    known = [
        Locality(name.replace("Saint ", "St "), region, float(latitude), float(longitude), int(population))
        for name, region, latitude, longitude, population in csv.reader(lines)
    ]
    in_new_zealand = {each.name for each in known if each.region == "NZ"}
    more = (name.strip() for name in starter("localities")["more"].split(","))
    return [*known, *(Locality(name, "NZ", None, None, _TOWN) for name in more if name not in in_new_zealand)]


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(each.replace("_", " ") for each in starter("localities")[name].split())


@cache
def _by_name() -> dict[str, list[Locality]]:
    found = defaultdict(list)
    for each in localities():
        found[key_of(each.name)].append(each)
    return {name: its for name, its in found.items() if name not in _listed("never")}


@cache
def _by_start() -> dict[str, list[Locality]]:
    """Map each start of a name to the localities of that name, if it is plain which name is meant."""
    found = defaultdict(list)
    for name, its in _by_name().items():
        shortest = max(_SHORTEST_CUT_TOWN, len(name) // 2, name.find(" ") + 3)
        for size in () if _is_a_word(name) else range(shortest, len(name)):
            found[name[:size]].append(max(its, key=lambda each: each.population))
    meant = {start: _the_one_meant(its) for start, its in found.items() if start not in _listed("never")}
    return {start: _by_name()[key_of(one.name)] for start, one in meant.items() if one and one.population >= _TOWN}
