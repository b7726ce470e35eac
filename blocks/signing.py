"""Puts together who is acting and the settings that bear on it."""

from blocks.identity import who
from blocks.platform import Platform
from blocks.warehouse.decisions import Signature
from blocks.warehouse.session import Session
from blocks.warehouse.terms import Terms
from domain.holds.policy import Policy


def terms_for(platform: Platform, session: Session, reason: str, by: str | None = None) -> Terms:
    """Sign in the name of `by`, or else of whoever is running this process."""
    settings = platform.settings
    return Terms(
        Signature(by or who(settings, session), reason, platform.now()),
        Policy(settings.hold_limits, settings.hold_ranges, settings.needs_second_person),
        platform.trace_id,
        platform.destination("alert_topic_arn"),
    )
