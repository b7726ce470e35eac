"""The types that a column of a consumer's table may have."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum


class ColumnType(StrEnum):
    TEXT = "text"
    UUID = "uuid"
    INTEGER = "integer"
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMPTZ = "timestamptz"

    @property
    def sql(self) -> str:
        return "numeric(18, 8)" if self is ColumnType.NUMERIC else self.value

    def parse(self, text: str) -> object:
        """Read a value from its text. Nonsense raises ValueError."""
        try:
            return _PARSERS[self](text)
        except (ArithmeticError, KeyError) as error:
            raise ValueError(text) from error

    def parse_leniently(self, text: str | None) -> object:
        """Read a value from its text. Nonsense stays text, and so differs from whatever it should be."""
        try:
            return None if text is None else self.parse(text)
        except ValueError:
            return text


def _instant(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    if not instant.tzinfo:
        raise ValueError(text)
    return instant


_PARSERS: dict[ColumnType, Callable[[str], object]] = {
    ColumnType.TEXT: str,
    ColumnType.UUID: str,
    ColumnType.INTEGER: int,
    ColumnType.NUMERIC: Decimal,
    ColumnType.BOOLEAN: {"true": True, "false": False}.__getitem__,
    ColumnType.DATE: date.fromisoformat,
    ColumnType.TIMESTAMPTZ: _instant,
}
