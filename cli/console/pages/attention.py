"""The first page: what needs attention, and the rates that matter most."""

from starlette.responses import Response

from brp.services.attention import needing_attention
from cli.console.visit import Visit


def show(visit: Visit) -> Response:
    return visit.page("attention.html", found=needing_attention(visit.shown))
