"""One request to the console, and what the console remembers between requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from secrets import token_hex, token_urlsafe
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from markupsafe import Markup, escape
from starlette.responses import HTMLResponse, RedirectResponse, Response

from brp.adapters.masking import masked_value
from brp.adapters.platform import Platform
from brp.domain.errors import PlatformError, UsageError
from brp.domain.rows import minute
from brp.services import sample
from cli.console.rendering import render

T = TypeVar("T")


class Upload(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True)
class Notice:
    """A notice tells a person what their last action did, or why it failed and what they had typed."""

    lines: list[str] = field(default_factory=list)
    failure: PlatformError | None = None
    typed: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Shelf(Generic[T]):
    """A shelf keeps the last few things that were put on it, each under a key of its own."""

    size: int
    things: dict[str, T] = field(default_factory=dict)

    def put(self, thing: T) -> str:
        self.things[key := token_hex(8)] = thing
        while len(self.things) > self.size:
            del self.things[next(iter(self.things))]
        return key


@dataclass(frozen=True)
class Console:
    platform: Platform
    identity: str
    token: str = field(default_factory=lambda: token_urlsafe(24))
    notices: Shelf[Notice] = field(default_factory=lambda: Shelf(50))
    uploads: Shelf[Upload] = field(default_factory=lambda: Shelf(3))

    def link(self, path: str, anchor: str = "", /, **values: object) -> str:
        given = {name: value for name, value in values.items() if value not in (None, "")}
        return f"{path}?{urlencode(given | {'token': self.token})}" + (f"#{anchor}" if anchor else "")

    def link_in_page(self, path: str, anchor: str = "", /, **values: object) -> Markup:
        """Give a link that is ready for a template, which would otherwise take its token for a secret and mask it."""
        return escape(self.link(path, anchor, **masked_value(values)))


@dataclass(frozen=True)
class Visit:
    console: Console
    fields: Mapping[str, str]
    """These are the parts of the address and, for a form that was sent, its fields."""
    upload: Upload | None = None

    @cached_property
    def shown(self) -> Platform:
        """Give the platform whose rates are shown: the user's own or, until they have any, the bundled sample's."""
        return sample.as_it_was_replayed(self.console.platform)

    def text(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(text) if (text := self.text(name)) else None
        except ValueError:
            raise UsageError(f"{self.text(name)} is not a date", "Write it as YYYY-MM-DD.") from None

    def moment(self, name: str) -> datetime | None:
        """Read a time. One that names no zone is in the viewer's, which the page sends as `zone`."""
        if not (text := self.text(name)):
            return None
        try:
            moment = datetime.fromisoformat(text)
            moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.text("zone") or "UTC")).astimezone(UTC)
        except (OSError, OverflowError, ValueError, ZoneInfoNotFoundError):
            raise UsageError(f"{text} is not a time in a known zone", "Write it as 2026-11-23T18:00Z.") from None
        if moment > self.console.platform.horizon():
            raise UsageError(f"{minute(moment)} has not come yet", "Choose a time in the past, or leave it empty.")
        return moment

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        console = self.console
        shared = {
            "link": console.link_in_page,
            "token": console.token,
            "identity": console.identity,
            "needs_second_person": console.platform.settings.needs_second_person,
            "notice": console.notices.things.get(self.text("notice"), Notice()),
            "asked": self.fields,
        }
        platform = console.platform if status != 200 else self.shown
        return HTMLResponse(render(template, platform, **shared | values).encode(errors="backslashreplace"), status)

    def go_to(self, path: str, notice: Notice, **values: object) -> Response:
        """Answer a form by sending the browser to a page, so that reloading that page repeats nothing."""
        return RedirectResponse(self.console.link(path, notice=self.console.notices.put(notice), **values), 303)
