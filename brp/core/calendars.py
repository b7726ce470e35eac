"""The days on which publishers publish."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from enum import StrEnum
from functools import cache

import holidays


class Calendar(StrEnum):
    """A calendar is open from Monday to Friday, except on one financial centre's holidays.

    Besides these members, there is one for each country or region that `holidays` knows, such as `us` or `gb-eng`.
    """

    WEEKDAYS = "weekdays"
    TARGET = "target"
    NZ = "nz"
    SYDNEY = "sydney"
    TORONTO = "toronto"

    @classmethod
    def _missing_(cls, value: object) -> "Calendar | None":
        name = str(value).strip().lower()
        if name in cls._value2member_map_:
            return cls(name)
        try:
            _of_region(name, 2000)
        except NotImplementedError:
            return None
        member = str.__new__(cls, name)
        member._name_, member._value_ = name.upper(), name
        return member

    def is_open(self, day: date) -> bool:
        return day.weekday() < 5 and day not in _holidays(self, day.year)

    def holidays(self, years: Iterable[int]) -> list[date]:
        return [day for year in years for day in _holidays(self, year)]

    def after(self, day: date, count: int = 1) -> date:
        """Give the `count`th open day after `day`, or before it if `count` is negative."""
        step = timedelta(days=1 if count > 0 else -1)
        for _ in range(abs(count)):
            day += step
            while not self.is_open(day):
                day += step
        return day


@cache
def _holidays(calendar: Calendar, year: int) -> frozenset[date]:
    match calendar:
        case Calendar.WEEKDAYS:
            return frozenset()
        case Calendar.TARGET:
            return frozenset(holidays.financial_holidays("XECB", years=year))
        case Calendar.SYDNEY:
            return _of_region("au-nsw", year)
        case Calendar.TORONTO:  # The Bank of Canada also closes on federal holidays and the Civic Holiday.
            days = holidays.country_holidays(
                "CA", "ON", year, categories=("public", "government", "optional"), language="en_US"
            )
            return frozenset(day for day, name in days.items() if name != "Easter Monday")
    return _of_region(calendar, year)  # For NZ these are the national days: its markets open on regional ones.


def _of_region(name: str, year: int) -> frozenset[date]:
    """Give the public and bank holidays of a country, or of a region that is written after it with a hyphen."""
    country, _, region = name.upper().partition("-")
    if not re.fullmatch("[A-Z]{2,3}", country):
        raise NotImplementedError(name)
    categories = {"public", "bank"} & set(holidays.country_holidays(country).supported_categories)
    return frozenset(holidays.country_holidays(country, region or None, year, categories=categories))


def read_calendar(name: object) -> Calendar:
    try:
        return Calendar(str(name))
    except ValueError:
        raise ValueError(f"must be {', '.join(Calendar)}, or a country or a region such as us or gb-eng") from None
