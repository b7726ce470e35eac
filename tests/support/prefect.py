"""A real Prefect server."""

import os

import pytest
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import PREFECT_API_URL, temporary_settings

from tests.support.web import free_port


@pytest.fixture(scope="session")
def prefect_server():
    server = SubprocessASGIServer(free_port())
    try:
        server.start(timeout=180)
        yield server.api_url
        APILogWorker.drain_all()
        EventsWorker.drain_all()
    finally:
        server.stop()


@pytest.fixture
def prefect(prefect_server, brp):
    """A client of the server that this test's flows and child processes use."""
    os.environ["PREFECT_API_URL"] = prefect_server
    with temporary_settings({PREFECT_API_URL: prefect_server}), get_client(sync_client=True) as client:
        yield client
