"""Describes how to ask a provider for its rates: the keys of a mapping that make the request, and its gaps.

A gap is `${NAME}` for a secret, `{date}`, `{from}` or `{to}` for the dates that are wanted, or `{currency}`.
"""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from brp.core.validation import CronLine, read_schedule
from brp.files.trees import read_path

_SECRET = r"\$\{(?P<secret>[^{}]*)\}"
_DATE = r"\{(?P<date>date|from|to)(?P<days>[+-][0-9]{1,3})?(?::(?P<format>[^{}]+))?\}"
CURRENCY = "{currency}"
_GAP = re.compile(f"{_SECRET}|{_DATE}|{re.escape(CURRENCY)}")
_SECRET_NAME = r"[A-Za-z_]\w*|(ssm|secretsmanager):\S+"


@dataclass(frozen=True, order=True)
class Window:
    """A window is the dates that one request asks for. It includes both ends."""

    first: date
    last: date

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=count) for count in range((self.last - self.first).days + 1)]


def secret_names(text: str) -> list[str]:
    return re.findall(_SECRET, text)


def date_names(text: str) -> set[str]:
    return {gap["date"] for gap in _GAP.finditer(text) if gap["date"]}


def check_gaps(text: str) -> None:
    """Raise ValueError for a gap that is misspelt, since it would be sent as it stands."""
    if not all(re.fullmatch(_SECRET_NAME, name) for name in secret_names(text)) or "${" in _GAP.sub("", text):
        raise ValueError("a secret is written ${NAME}, ${ssm:/PATH} or ${secretsmanager:NAME}")
    if unknown := re.search(r"\{[A-Za-z_]{1,20}\}", _GAP.sub("", text)):
        raise ValueError(f"{unknown[0]} is not {{date}}, {{from}}, {{to}} or {CURRENCY}; a secret is written ${{NAME}}")


def fill(
    text: str,
    window: Window | None,
    secret: Callable[[str], str],
    escape: Callable[[str], str] = lambda text: text,
    currency: str = "",
) -> str:
    """Fill each gap in one pass, so that nothing in a secret is taken for a gap."""

    def filled(gap: re.Match[str]) -> str:
        if not gap["date"]:
            return escape(currency if gap[0] == CURRENCY else secret(gap["secret"]))
        assert window
        day = (window.last if gap["date"] == "to" else window.first) + timedelta(days=int(gap["days"] or 0))
        start = datetime.combine(day, time(0), UTC)
        return start.strftime((gap["format"] or "%Y-%m-%d").replace("%s", str(int(start.timestamp()))))

    return _GAP.sub(filled, text)


def _as_text(value: Any) -> Any:
    """Take a number, a date or a switch that was written without quotation marks as its text."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, dict | list) else str(value)


def _path(path: str) -> str:
    read_path(path)
    return path


Text = Annotated[str, BeforeValidator(_as_text)]
TreePath = Annotated[str, AfterValidator(_path)]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """Show no value, since any of them may be a secret."""
        return ()


class Basic(_Keys):
    type: Literal["basic"]
    user: str
    password: str = ""


class Bearer(_Keys):
    type: Literal["bearer"]
    token: str


class OAuth2(_Keys):
    """These are the client credentials that are exchanged for a bearer token."""

    type: Literal["oauth2"]
    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    audience: str | None = None
    send_as: Literal["basic", "body"] = "basic"


class Endpoint(_Keys):
    """An endpoint says where to ask, with what, and how often. docs/sources.md describes each key."""

    url: str | None = None
    history_url: str | None = None
    method: Annotated[Literal["GET", "POST"] | None, BeforeValidator(lambda name: name and str(name).upper())] = None
    headers: dict[str, Text] = {}
    query: dict[str, Text | list[Text]] = {}
    body: str | dict[str, JsonValue] | None = None
    auth: Annotated[Basic | Bearer | OAuth2, Field(discriminator="type")] | None = None
    currencies: list[str] = []

    next_page: TreePath | None = None
    next_cursor: TreePath | None = None
    page_parameter: str | None = None
    first_page: int = Field(default=1, ge=0)
    offset_parameter: str | None = None
    max_pages: int = Field(default=100, ge=1, le=10_000)

    window_days: int = Field(default=90, ge=1, le=36_600)
    requests_per_minute: float = Field(default=300, gt=0)
    schedule: Annotated[CronLine, BeforeValidator(lambda text: read_schedule(str(text)))] | None = None

    def _check_gaps(self) -> None:
        for text in self._texts(self.url, self.history_url):
            check_gaps(text)
        for url in (self.url, self.history_url):
            if (names := self._date_names(url)) not in (set(), {"date"}, {"from"}, {"from", "to"}):
                raise ValueError(f"a request has {{date}}, or {{from}} and {{to}}; this has {', '.join(sorted(names))}")
        for url in filter(None, (self.url, self.history_url)):
            if any(CURRENCY in text for text in self._texts(url)) != bool(self.currencies):
                raise ValueError(f"{CURRENCY} in a request, and a list of currencies to ask for, need each other")
        if self.history_url and not self._date_names(self.history_url):
            raise ValueError("history_url needs {date}, or {from} and {to}")

    @model_validator(mode="after")
    def _check_request(self) -> Self:
        self._check_gaps()
        if self.auth and any(map(date_names, _texts_in(self.auth.model_dump()))):
            raise ValueError("auth cannot have a date in it")
        if self.next_cursor and not self.page_parameter:
            raise ValueError("next_cursor needs page_parameter, the name under which the cursor is sent")
        if sum(map(bool, (self.next_page, self.page_parameter, self.offset_parameter))) > 1:
            raise ValueError("next_page, page_parameter and offset_parameter exclude each other")
        if self.method == "GET" and self.body is not None:
            raise ValueError("a request with a body is a POST")
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]+", name) for name in self.headers):
            raise ValueError("a header's name is letters, digits and hyphens, with no colon or space")
        return self

    def at(self, url: str) -> Self:
        """Give the same request at another address."""
        moved = self.model_copy(update={"url": url})
        moved._check_gaps()
        return moved

    @property
    def is_bucket(self) -> bool:
        return (self.url or "").lower().startswith("s3://")

    @property
    def has_latest(self) -> bool:
        """Say whether `url` gives the latest rates, with no date in the request."""
        return bool(self.url) and not self._date_names(self.url)

    @property
    def dated_url(self) -> str | None:
        """Give the address that takes dates, if there is one."""
        return self.history_url or (None if self.has_latest else self.url)

    @property
    def asks_by_day(self) -> bool:
        return "date" in self._date_names(self.dated_url)

    @property
    def secret_names(self) -> list[str]:
        return sorted({name for text in self._texts(self.url, self.history_url) for name in secret_names(text)})

    def fingerprint(self, is_dated: bool, reading: str) -> str:
        """Identify a request and the way in which its reply is read, without keeping anything that may be secret."""
        asked = [
            self.dated_url if is_dated else self.url,
            self.query,
            self.body,
            self.headers,
            reading,
            *self.currencies,
        ]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    def _date_names(self, url: str | None) -> set[str]:
        return {name for text in self._texts(url) for name in date_names(text)} if url else set()

    def _texts(self, *urls: str | None) -> Iterator[str]:
        return _texts_in([*urls, self.headers, self.query, self.body, self.auth and self.auth.model_dump()])


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


@cache
def presets() -> dict[str, dict[str, Any]]:
    """Give each preset by its name. A preset keeps the keys of its request in a table of their own, `request`."""
    return tomllib.loads((files(__package__) / "presets.toml").read_text("utf-8"))
