"""The first page: what needs attention, and the rates that matter most."""

from starlette.responses import Response

from brp.services.answers.inquiry import inquiring
from brp.services.attention import needing_attention
from cli.console import overview
from cli.console.visit import Visit


def show(visit: Visit) -> Response:
    items = needing_attention(visit.shown)
    with inquiring(visit.shown) as inquiry:
        rates, is_empty = overview.required_rates(inquiry), not overview.has_loaded(inquiry)
    return visit.page("attention.html", items=items, rates=rates, is_empty=is_empty)
