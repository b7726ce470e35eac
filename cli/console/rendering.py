"""Fills in the templates, which escape every value and mask every secret."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Generic, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from brp.bootstrap import Platform
from brp.core.errors import Code
from brp.core.secrets import masked
from brp.core.text import as_text, counted, minute, without_controls
from brp.datasets.catalogue import DATASETS, TITLES, hold_title
from brp.datasets.dataset import figure
from brp.sample import is_sample

T = TypeVar("T")

PAGE_SIZE = 25
_STYLE, _SCRIPT = ((files(__package__) / "static" / name).read_text("utf-8") for name in ("console.css", "console.js"))
_MARKED_UP = re.compile(
    r"(?P<time>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|\+00:00| UTC)|`(?P<command>[^`]+)`"
    r"|\b(?:run [0-9a-f]{16}|[Hh]old [0-9a-f]{8})\b"
)
_LINK = Markup('<a href="{}">{}</a>')
_IN_A_PAGE_S_WORDS = {
    r'runs: brp approve \w+ --reason "..."': "approves it.",
    r" ?To accept its rates, run: brp release .*": "",
    r"`brp show holds` lists them all; .*": "Each can be released or dismissed.",
    r"`brp release (\w+)` or `brp dismiss \w+` settles it": "It can be released or dismissed",
    r"`brp release \w+` accepts them": "they can still be released",
    r"`brp retract` that one": "undo that one",
    r"`brp show changes` says why, and `brp resume` puts it back": "It can be resumed under `brp resume`",
    r"Propose them with `brp policy apply`": "`brp policy` can propose them",
    r'or run: brp approve \w+ --reason "..."': "or approve the change on the Decisions page.",
    r", for example with `brp ingest ecb`": " on the Load page",
    r"Add --provider \S+, or see `brp order`": "`brp order` chooses the providers",
    r"With a pair, --days lists the days": "A pair's own page lists its days",
}
"""The library words some advice for a terminal. A page has a button for it, and says this instead."""
_PAGES_FOR = {
    **dict.fromkeys(("brp show runs", "brp show rejects", "brp show breaks", "brp show quality"), ("Feeds", "/feeds")),
    **dict.fromkeys(
        ("brp show holds", "brp show changes", "brp show approvals", "brp show overrides"), ("Decisions", "/decisions")
    ),
    **dict.fromkeys(
        ("brp release", "brp dismiss", "brp approve", "brp override", "brp resume"),
        ("Decisions", "/decisions"),
    ),
    "brp order": ("The provider order", "/policy"),
    "brp policy": ("The Policy page", "/policy"),
    **{f"brp show {dataset.command}": ("Rates", "/rates") for dataset in DATASETS.values()},
}
"""A command that starts so is shown as a link, with this text, to the page that does the same."""


@dataclass(frozen=True)
class ListPage(Generic[T]):
    """This is the part of a list that one page shows."""

    rows: Sequence[T]
    first: int
    """This numbers its first row, from 1."""
    total: int | None
    has_more: bool
    previous: Markup | None = None
    next: Markup | None = None


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
"""Under this policy a page runs only its own script and style, and loads nothing from the network."""


def render(template: str, platform: Platform, **values: object) -> str:
    """Fill in a template. Unless `link` and `paged` are given, the page is one that is saved, and needs no server."""
    shared: dict[str, object] = {"env": platform.settings.env, "is_sample": is_sample(platform), "now": platform.now()}
    shared |= {"link": None, "paged": _first_page}
    return _environment().get_template(template).render(shared | values)


def _first_page(name: str, rows: Sequence[T], size: int = PAGE_SIZE) -> ListPage[T]:
    return ListPage(rows[:size], first=1, total=len(rows), has_more=len(rows) > size)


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
    environment.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": CONTENT_SECURITY_POLICY}
    environment.globals |= {"counted": counted, "hold_title": hold_title, "titles": TITLES}
    environment.filters |= {"prose": _prose, "length_of_time": _length_of_time, "short": _short}
    environment.filters["remedy"] = lambda error: "" if error.remedy == Code.USAGE.value else error.remedy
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


@pass_context
def _prose(context: Context, text: str) -> Markup:
    """Mark up a sentence of the platform's own. A load, a hold, or a command that has a page becomes a link to it."""
    link, text, parts, position = context.get("link"), without_controls(masked(text)), list[str](), 0
    for pattern, words in _IN_A_PAGE_S_WORDS.items() if link else ():
        text = re.sub(pattern, words, text)
    for found in _MARKED_UP.finditer(text):
        part: str = found[0]
        if found["time"]:
            part = _time(found["time"])
        elif found["command"]:
            page = link and next(
                (page for start, page in _PAGES_FOR.items() if found["command"].startswith(start)), None
            )
            part = _LINK.format(link(page[1]), page[0]) if page else Markup("<code>{}</code>").format(found["command"])
        elif link:
            part = _LINK.format(link(f"/{found[0].lower().replace(' ', '/')}"), found[0])
        parts += [text[position : found.start()], part]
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
