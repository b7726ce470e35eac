"""One request to the console, what is remembered between requests, and the templates, which escape every value."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, cached_property
from hashlib import sha256
from importlib.resources import files
from secrets import token_hex, token_urlsafe
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse, RedirectResponse, Response

from brp import sample
from brp.bootstrap import Platform
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.secrets import masked, masked_value
from brp.core.text import as_text, counted, minute, without_controls
from brp.datasets.catalogue import hold_title
from brp.datasets.dataset import figure
from brp.sample import is_sample

T = TypeVar("T")

_STYLE, _SCRIPT = ((files(__package__) / "static" / name).read_text("utf-8") for name in ("console.css", "console.js"))
_TIME_OR_COMMAND = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|\+00:00| UTC)|`([^`]+)`")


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
    data_docs_key: str = field(default_factory=lambda: token_hex(16))
    """This opens only the Data Docs, whose scripts can read their own address and so must not be given the token."""
    notices: Shelf[Notice] = field(default_factory=lambda: Shelf(50))
    uploads: Shelf[Upload] = field(default_factory=lambda: Shelf(3))

    def link(self, path: str, anchor: str = "", /, **values: object) -> str:
        given = {name: value for name, value in values.items() if value not in (None, "")}
        return f"{path}?{urlencode(given | {'token': self.token})}" + (f"#{anchor}" if anchor else "")

    @property
    def link_to_data_docs(self) -> str:
        return f"/data-docs/{self.data_docs_key}/index.html"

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
    def platform(self) -> Platform:
        """Give the user's own platform, under the policy that is in force now."""
        return self.console.platform.under_policy()

    @cached_property
    def shown(self) -> Platform:
        """Give the platform whose rates are shown: the user's own or, until they have any, the bundled sample's."""
        return sample.as_it_was_replayed(self.platform)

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
            "notice": console.notices.things.get(self.text("notice"), Notice()),
            "asked": self.fields,
        }
        platform = console.platform if status != 200 else self.shown
        return HTMLResponse(render(template, platform, **shared | values).encode(errors="backslashreplace"), status)

    def go_to(self, path: str, notice: Notice, **values: object) -> Response:
        """Answer a form by sending the browser to a page, so that reloading that page repeats nothing."""
        return RedirectResponse(self.console.link(path, notice=self.console.notices.put(notice), **values), 303)


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
"""Under this policy a page runs only its own script and style, and loads nothing from the network."""


def render(template: str, platform: Platform, **values: object) -> str:
    shared = {"env": platform.settings.env, "is_sample": is_sample(platform), "now": platform.now()}
    return _environment().get_template(template).render(shared | values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": POLICY}
    environment.globals |= {"counted": counted, "hold_title": hold_title}
    environment.filters |= {"prose": _prose, "length_of_time": _length_of_time, "short": _short}
    environment.filters["remedy"] = lambda error: "" if error.remedy == Code.USAGE.value else _prose(error.remedy)
    environment.filters["as_headings"] = lambda names: {name: name for name in names}
    return environment


def _as_shown(value: object) -> object:
    """Format any value that a template prints. A time becomes an element that the script puts in the viewer's zone."""
    if hasattr(value, "__html__"):  # What a macro gives has been through here already.
        return value
    if isinstance(value, datetime):
        return _time_element(value)
    if isinstance(value, Decimal):
        return figure(value) if value.is_finite() else str(value)
    if isinstance(value, str):
        return without_controls(masked(value))
    return "" if value is None else as_text(value)


def _time_element(at: datetime) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(as_text(at), minute(at))


def _prose(text: str) -> Markup:
    """Mark up a sentence of the platform's own: its times, and the commands that it puts in backticks."""
    text, parts, position = without_controls(masked(text)), list[str](), 0
    for found in _TIME_OR_COMMAND.finditer(text):
        parts += [
            text[position : found.start()],
            _time(found[1]) if found[1] else Markup("<code>{}</code>").format(found[2]),
        ]
        position = found.end()
    return Markup().join([*parts, text[position:]])


def _time(text: str) -> str:
    try:
        return _time_element(datetime.fromisoformat(text).replace(tzinfo=UTC))
    except ValueError:  # A provider's text may only look like a time.
        return text


def _short(text: str | None, most: int = 300) -> str:
    """Shorten a provider's text. It is masked first, since half a secret would not be found."""
    text = masked(text or "")
    return text if len(text) <= most else f"{text[:most]}..."


def _length_of_time(length: timedelta) -> str:
    hours, minutes = divmod(abs(length) // timedelta(minutes=1), 60)
    if hours >= 48:
        return counted(hours // 24, "day")
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
