"""Serves the console on loopback. It acts as the person who started it, so it answers nobody else."""

import asyncio
import os
import re
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from secrets import compare_digest
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from brp.bootstrap import Platform
from brp.core import locks
from brp.core.errors import Code, PlatformError, UsageError, named
from brp.core.secrets import shown_traceback
from brp.files.containers import MAX_BYTES, check_bytes
from cli.console import decisions, loading, rates
from cli.console.decisions import show_decisions, show_delivery, show_hold
from cli.console.status import show_attention, show_data_docs, show_feeds
from cli.console.visit import POLICY, Console, Upload, Visit

Page = Callable[[Visit], Response]
_PAGES: dict[str, Page] = {
    "GET /": show_attention,
    "GET /hold/{id}": show_hold,
    "GET /original/{run_id}": decisions.original,
    "GET /decisions": show_decisions,
    "POST /decide": decisions.decide,
    "GET /delivery/{dataset}": show_delivery,
    "POST /deliver": decisions.deliver,
    "GET /rates": rates.search,
    "GET /rate": rates.show,
    "GET /rate.csv": rates.download,
    "GET /lineage": rates.lineage,
    "GET /feeds": show_feeds,
    "GET /data-docs/{key}/{path:path}": show_data_docs,
    "GET /load": loading.show,
    "POST /load": loading.receive,
    "POST /load/confirm": loading.confirm,
}
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_STATUS = {Code.USAGE: 400, Code.ID_NOT_FOUND: 404, Code.RATE_NOT_FOUND: 404, Code.RUN_NOT_FOUND: 404}
_USUAL_PORT, _FORM_BYTES = 4300, 2**16

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")


def serve(platform: Platform, port: int | None) -> None:
    console = Console(platform, platform.warehouse.identity())
    with _listen(port) as listener:
        print(f"The console is at http://127.0.0.1:{listener.getsockname()[1]}{console.link('/')}")
        print(f"It acts as {console.identity}, so keep that address to yourself. Ctrl-C stops it.", flush=True)
        Thread(target=import_module, args=["expectations"], daemon=True).start()  # The first load then need not wait.
        with suppress(KeyboardInterrupt):
            server_for(console).run([listener])


def server_for(console: Console) -> uvicorn.Server:
    """Build the server. It keeps no log of requests, since each one has the token."""
    lock = asyncio.Lock()
    routes = [
        Route(where.split()[1], _endpoint(console, page, lock), methods=[where.split()[0]])
        for where, page in _PAGES.items()
    ]
    routes.append(Route("/{anything:path}", _endpoint(console, _no_such_page, lock), methods=["GET", "POST"]))
    options = uvicorn.Config(
        Starlette(routes=routes), log_level="warning", access_log=False, proxy_headers=False, ws="none", lifespan="off"
    )
    return uvicorn.Server(options)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)})", "Leave out --port."
        ) from error


def _endpoint(console: Console, page: Page, lock: asyncio.Lock) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        if reason := refusal(request, console):
            return PlainTextResponse(reason, 403, _HEADERS)
        try:
            visit = await _read(console, request)
            async with lock:  # One page is worked out at a time, so that many open tabs cannot crowd out a load.
                response = await run_in_threadpool(_after_waiting_runs, page, visit)
        except Exception as error:
            if os.environ.get("BRP_DEBUG"):
                print(shown_traceback(error), file=sys.stderr)
            failure = named(error)
            status = _STATUS.get(failure.code, 400 if failure.code.name.startswith("FILE_") else 500)
            response = Visit(console, {}).page("failure.html", status, failure=failure)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return answer


async def _read(console: Console, request: Request) -> Visit:
    fields, upload = {**request.query_params, **request.path_params}, None
    if request.method == "POST":
        check_bytes(int(request.headers.get("content-length", MAX_BYTES * 2)) - _FORM_BYTES)
        async with request.form(max_files=1) as form:
            for name, value in form.items():
                if not isinstance(value, UploadFile):
                    fields[name] = value
                elif value.filename:
                    upload = Upload(value.filename, await value.read())
    return Visit(console, fields, upload)


def _after_waiting_runs(page: Page, visit: Visit) -> Response:
    """Work out a page, but first let any run that waits for an embedded warehouse have its turn."""
    platform, deadline = visit.console.platform, time.monotonic() + locks.PATIENCE_SECONDS
    file = platform.folder / "warehouse.duckdb"
    while file.exists() and locks.is_awaited(file) and time.monotonic() < deadline:
        time.sleep(0.02)
    return page(visit)


def _no_such_page(visit: Visit) -> Response:
    raise PlatformError(Code.ID_NOT_FOUND, "the console has no such page", "Choose one from the menu.")


def refusal(request: Request, console: Console) -> str | None:
    """Say why a request is refused, or give None if it may go on.

    The token is in every link, and never in a cookie, since a browser sends cookies to every port of this machine.
    """
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if not _LOOPBACK_HOST.fullmatch(host):
        return "The console answers only at 127.0.0.1 or localhost."
    if origin is not None and origin != f"http://{host}":
        return "This request came from another site's page."
    given, token = request.query_params.get("token", ""), console.token
    if "key" in request.path_params:
        given, token = request.path_params["key"], console.data_docs_key
    if not compare_digest(given.encode(errors="replace"), token.encode()):
        return "Open the whole address that `brp console` printed. Its token changes each time that the console starts."
    return None
