"""Asking NZFMA, and recording what became of each day."""

from datetime import date

import httpx

from blocks import http
from blocks.platform import Platform
from blocks.warehouse import bkbm_days
from domain import bkbm
from domain.rows import Row
from domain.sources.source import Document, Source
from tasks.step import step


@step
def find_days(platform: Platform, day: date) -> tuple[list[date], set[date]]:
    """The days to ask for, and those that an earlier run has already tried."""
    with platform.warehouse.reading() as session:
        days = bkbm.days_to_ask(day, bkbm_days.published(session), bkbm_days.recorded(session))
        return days, bkbm_days.recorded(session, only_tried=True)


@step
def fetch_fixing(platform: Platform, source: Source, day: date) -> Document:
    """Ask for one day."""
    assert source.url
    url = str(httpx.URL(source.url).copy_set_param("date", day.isoformat()))
    data = http.download(url, platform.settings.http_timeout_seconds, bkbm.nzfma_fault)
    return Document(source, origin(source, day), data, is_download=True)


@step
def settle_day(platform: Platform, day: date, is_invalid: bool) -> list[Row]:
    """Carry the last fixing into whatever the day lacks, unless its reply was invalid; and return the day's rates."""
    with platform.warehouse.writing() as session:
        if is_invalid:
            bkbm_days.record(session, [day], "invalid", platform.now())
            return []
        return bkbm_days.carry_forward(session, day, platform.now())


@step
def read_alarm(platform: Platform, is_expected: bool) -> Row:
    """Note the days that nobody fetched, and read the alarm view."""
    with platform.warehouse.writing() as session:
        return bkbm_days.alarm(session, is_expected, platform.now())


def origin(source: Source, day: date) -> str:
    return f"{http.redacted(source.url or '')} for {day}"
