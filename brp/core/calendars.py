"""The days on which publishers publish."""

from collections.abc import Iterable
from datetime import date, timedelta
from enum import StrEnum
from functools import cache

import holidays


class Calendar(StrEnum):
    """A calendar is open from Monday to Friday, except on one financial centre's holidays."""

    WEEKDAYS = "weekdays"
    TARGET = "target"
    NZ = "nz"
    SYDNEY = "sydney"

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
        case Calendar.NZ:  # National days only: the markets open on regional anniversaries.
            return frozenset(holidays.country_holidays("NZ", years=year))
        case Calendar.SYDNEY:
            return frozenset(holidays.country_holidays("AU", subdiv="NSW", years=year, categories=("public", "bank")))
