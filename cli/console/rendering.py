"""Fills the templates. Every value is escaped, and its secrets are masked."""

import re
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from brp.adapters.masking import masked
from brp.adapters.platform import Platform
from brp.domain.datasets.naming import hold_title
from brp.domain.errors import Code
from brp.domain.holds.limits import shown
from brp.domain.rows import as_text, counted, minute, without_controls
from brp.services.sample import is_sample

_STYLE, _SCRIPT = ((files(__package__) / "static" / name).read_text("utf-8") for name in ("console.css", "console.js"))
_TIME_OR_COMMAND = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|\+00:00| UTC)|`([^`]+)`")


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
        return shown(value) if value.is_finite() else str(value)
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
