"""The server's own process: Prefect's API behind a check of each request's origin, for as long as the parent lives.

`server.py` runs this file by its path, so it imports nothing else of the platform.
"""

import gc
import os
import signal
import socket
import threading
import time
from argparse import ArgumentParser
from contextvars import ContextVar
from http import HTTPStatus

import uvicorn
from filelock import FileLock
from sqlalchemy import Engine, event
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOSTS = ("127.0.0.1", "localhost")
_LOOK_SECONDS = 0.1
_GRACE_SECONDS = 20


def own_origins(port: int) -> list[str]:
    """List the origins under which a browser may show the server's own UI."""
    return [f"http://{host}:{port}".removesuffix(":80") for host in _OWN_HOSTS]


def refusing_other_origins(app: ASGIApp, port: int) -> ASGIApp:
    """Refuse whatever a web page from elsewhere sends.

    CORS alone only hides a reply from such a page. It does not apply to websockets, nor to a page that has pointed
    its own host name at this machine (DNS rebinding), which the Host header gives away.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope), port):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(f"Use {own_origins(port)[0]}", status_code=403)(scope, receive, send)

    return guarded


def _is_own(headers: Headers, port: int) -> bool:
    host, origin = headers.get("host", "").partition(":")[0], headers.get("origin")
    return host.lower() in _OWN_HOSTS and (origin is None or origin in own_origins(port))


def retrying_while_locked(app: ASGIApp) -> ASGIApp:
    """Try a request again at once if it is answered with 503, which Prefect gives when two writers meet in SQLite.

    Prefect's client would wait two seconds before it did the same, and its UI would show the error. A second try
    takes SQLite's write lock at the start of each transaction, and so waits for its turn where the first one lost.

    Private API: this rewrites the statement with which Prefect begins a transaction, for which it has no setting.
    """
    is_retry = ContextVar("is_retry", default=False)

    @event.listens_for(Engine, "before_cursor_execute", retval=True)
    def lock_first(
        connection: object, cursor: object, statement: str, parameters: object, *_: object
    ) -> tuple[str, object]:
        return "BEGIN IMMEDIATE" if statement == "BEGIN DEFERRED" and is_retry.get() else statement, parameters

    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        body = await Request(scope, receive).body()
        if await _is_answered(app, dict(scope), _replaying(body, receive), send):
            return
        token = is_retry.set(True)
        try:
            await app(scope, _replaying(body, receive), send)
        finally:
            is_retry.reset(token)

    return retrying


async def _is_answered(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> bool:
    """Run a request and pass its reply on, unless that is a 503."""
    is_refused = False

    async def send_unless_refused(message: Message) -> None:
        nonlocal is_refused
        is_refused = is_refused or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
        if not is_refused:
            await send(message)

    try:
        await app(scope, receive, send_unless_refused)
    except Exception:  # Starlette raises an error again after it has been answered for.
        if not is_refused:
            raise
    return not is_refused


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


def end_with(parent: int) -> None:
    """Stop this process once its parent has gone. A parent that is killed has no chance to do that itself."""
    while os.getppid() == parent:
        time.sleep(_LOOK_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)  # Uvicorn lets a migration of the database finish first.
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def serve(listener: socket.socket, starting: FileLock, is_temporary: bool) -> None:
    """Serve until SIGTERM. Servers start one at a time, under `starting`, since each migrates the same database."""
    port = listener.getsockname()[1]
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = ",".join(own_origins(port))
    gc.disable()  # What is made during the start lasts, so searching it for garbage would only waste seconds.
    from prefect.server.api.server import create_app  # It takes seconds, and reads the environment.

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            gc.freeze()
            gc.enable()
            starting.release()

    starting.acquire()
    app = refusing_other_origins(retrying_while_locked(create_app(ephemeral=is_temporary, final=True)), port)
    Server(uvicorn.Config(app, log_level="warning", lifespan="on", timeout_graceful_shutdown=3)).run([listener])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parent", type=int, required=True, help="The id of the process to end with.")
    parser.add_argument("--socket", type=int, required=True, help="The descriptor of the socket to serve on.")
    parser.add_argument("--lock", required=True, help="The file to keep locked while starting.")
    parser.add_argument("--temporary", action="store_true", help="Run no UI and no scheduler.")
    arguments = parser.parse_args()
    threading.Thread(target=end_with, args=[arguments.parent], daemon=True).start()
    serve(socket.socket(fileno=arguments.socket), FileLock(arguments.lock), arguments.temporary)


if __name__ == "__main__":
    main()
