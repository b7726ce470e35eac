"""Fills the report's template. Everything in it is escaped, and its secrets are masked."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from brp.adapters.extras import is_installed
from brp.adapters.masking import masked, masked_value
from brp.adapters.settings import Settings
from brp.adapters.warehouse import quality
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.errors import PlatformError
from brp.domain.rows import as_text, without_controls
from brp.ticks.health import Health
from cli.report import charts
from cli.report.attention import needing_attention

_MOST_ROWS = 25


def render(session: Session, settings: Settings, folder: Path, is_sample: bool) -> str:
    """Return the report's HTML. `folder` is where it will be saved, which its link to the Data Docs is relative to."""
    now, index = settings.clock(), settings.data_docs / "index.html"
    scores = {row["dataset"]: row for row in quality.scores(session, now)}
    providers = {name: session.rows(query("report.freshness", view=each.view)) for name, each in DATASETS.items()}
    ticks = _tick_healths(settings)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, finalize=_shown
    )
    return environment.get_template("report.html").render(
        env="the bundled sample" if is_sample else settings.env,
        now=now,
        attention=needing_attention(session, settings.required_pairs, now),
        datasets=[
            (name, scores.get(name), providers.get(name, [])) for name in dict.fromkeys([*DATASETS, *scores, *ticks])
        ],
        ticks=ticks,
        histories=list(charts.histories(session, settings.required_pairs)),
        curves=list(charts.curves(session)),
        bkbm=list(charts.bkbm_timeline(session)),
        # These are masked before the template shortens them, since half a secret would not be found.
        rejects=masked_value(session.rows(f"{query('show.rejects')} LIMIT {_MOST_ROWS + 1}", run_id=None)),
        breaks=masked_value(session.rows(f"{query('show.breaks')} LIMIT {_MOST_ROWS + 1}")),
        most=_MOST_ROWS,
        data_docs=quote(Path(os.path.relpath(index, folder)).as_posix()) if index.exists() else None,
    )


def _tick_healths(settings: Settings) -> dict[str, Health]:
    """Read each tick feed's health. A failure is ignored here, since the monitor reports it as a failed check."""
    if settings.has_ticks and is_installed("ticks"):
        from brp.ticks.questions import healths

        with suppress(PlatformError):
            return {feed.dataset: health for feed, health in healths(settings).items()}
    return {}


def _shown(value: object) -> object:
    """Format a value for the template, masking secrets and spelling out control characters."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if hasattr(value, "__html__"):  # What a macro gives has been through here already.
        return value
    if isinstance(value, str):
        return without_controls(masked(value))
    return "" if value is None else as_text(value)
