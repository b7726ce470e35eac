"""The report: the console's views of the whole platform, as one page that needs no server."""

import os
from pathlib import Path
from urllib.parse import quote

from brp.adapters.platform import Platform
from brp.services import sample
from brp.services.answers.inquiry import inquiring
from brp.services.attention import needing_attention
from cli.console import overview
from cli.console.pages.feeds import state_of_feeds, tick_healths
from cli.console.rendering import render


def render_report(own: Platform, folder: Path) -> str:
    """Return the report's HTML. `folder` is where it will be saved, which its link to the Data Docs is relative to."""
    platform = sample.as_it_was_replayed(own)
    index = platform.settings.data_docs / "index.html"
    with inquiring(platform) as inquiry:
        values = state_of_feeds(inquiry) | {
            "histories": list(filter(None, overview.histories(inquiry))),
            "curves": list(filter(None, overview.curves(inquiry))),
            "bkbm": overview.bkbm_timeline(inquiry),
        }
    return render(
        "export.html",
        platform,
        **values,
        link=None,
        found=needing_attention(platform),
        ticks=tick_healths(platform.settings),
        data_docs=quote(Path(os.path.relpath(index, folder)).as_posix()) if index.exists() else None,
    )
