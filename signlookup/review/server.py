"""This module serves the review page to this computer alone, since footage shows people's faces."""

import gc
import getpass
import logging
import mimetypes
import secrets
import socket
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signlookup.core import limits
from signlookup.core.errors import SignlookupError, for_command_line
from signlookup.linking.worklist import Worklist
from signlookup.review.corpus_routes import corpus_routes
from signlookup.review.entry_routes import entry_routes
from signlookup.review.export_routes import export_routes
from signlookup.review.gloss_routes import gloss_routes
from signlookup.review.group_routes import group_routes
from signlookup.review.open_queries import Edits, OpenQueries
from signlookup.review.query_routes import query_routes
from signlookup.review.schemas import explain_invalid
from signlookup.review.search_routes import search_routes
from signlookup.review.verdict_routes import verdict_routes
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import select

log = logging.getLogger(__name__)

_UPLOADS = "/api/uploads"
_MAX_REQUEST_BYTES = 64 * 2**10
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob: mediastream:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_LOOPBACK, _DEFAULT_PORT = "127.0.0.1", 8765


class Guard:
    """This middleware refuses foreign and oversized requests, and adds security headers.

    It serves `app` under /`secret`/, which other users of a shared computer cannot guess.
    """

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self.app, self.secret = app, secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            response = PlainTextResponse(refusal[1], refusal[0])
            await response(scope, receive, send_with_headers)
        else:
            await self.app({**scope, "root_path": f"/{self.secret}"}, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        """Give the status and the message with which to refuse a request, if it must be."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Any port will do, so that `ssh -L` can bring the page to another one.
        name, _, port = host.partition(":")
        if name.lower() not in _HOSTS or (port and not port.isdecimal()):
            return 403, "This page answers only at 127.0.0.1."
        given, _, rest = scope["path"].removeprefix("/").partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), self.secret.encode()):
            return 403, "Open the whole address that `signlookup serve` printed when it started."
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and rest
        if foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "Other sites may not use this page."
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not (length.isdecimal() and len(length) < 19):
            return 411, "A request must state its length."
        most = limits.MAX_UPLOAD_BYTES if f"/{rest}" == _UPLOADS else _MAX_REQUEST_BYTES
        if int(length) > most:
            return 413, f"That is larger than the limit of {most:,} bytes."
        return None


def create_app(index: OpenIndex, secret: str, annotator: str | None = None) -> Guard:
    """Make the web application of the review page."""
    # Windows takes these from its registry, where they are often wrong.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = FastAPI(openapi_url=None)

    @app.exception_handler(SignlookupError)
    def explain(_: Request, error: SignlookupError) -> PlainTextResponse:
        return PlainTextResponse(for_command_line(str(error)), 400)

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> PlainTextResponse:
        return PlainTextResponse(explain_invalid(error.errors()[0]), 422)

    @app.exception_handler(OSError)
    def failed(_: Request, error: OSError) -> PlainTextResponse:
        return PlainTextResponse(f"{error.filename or index.path}: {error.strerror or error}", 500)

    queries, worklist, edits = OpenQueries(index), Worklist(index.store), Edits()
    for routes in (
        query_routes(index, queries, edits),
        search_routes(index, queries, worklist),
        group_routes(index.store, edits),
        entry_routes(index),
        export_routes(index.store),
        gloss_routes(index),
        corpus_routes(index, worklist),
        verdict_routes(index.store, queries, edits, worklist, annotator, _login_name()),
    ):
        app.include_router(routes, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, secret)


def _login_name() -> str:
    with suppress(KeyError, OSError, ImportError):
        return getpass.getuser()
    return "annotator"


class Server:
    """A server listens at `url` from the moment it is made, and answers while `run` runs."""

    def __init__(
        self, index: OpenIndex, port: int | None = None, annotator: str | None = None
    ) -> None:
        # An empty index is reported, and the model loaded, before there is a page to wait on.
        select(index.store)
        index.ranker()
        secret = secrets.token_hex(12)
        self._socket = _listen(port)
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/{secret}/"
        config = uvicorn.Config(
            create_app(index, secret, annotator),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,
            log_level="error",
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def run(self, *, open_browser: bool = False) -> None:
        """Answer requests until `stop` is called or the user presses Ctrl+C."""
        log.warning("open %s", self.url)
        log.warning("press Ctrl+C to stop")
        if open_browser:
            threading.Thread(target=_open, args=(self.url,), daemon=True).start()
        # Otherwise each count of many verdicts has the garbage collector walk every library.
        gc.freeze()
        # The server has its own thread, since a notebook's main thread runs an event loop already.
        with self._socket, ThreadPoolExecutor(1) as pool:
            serving = pool.submit(self._server.run, [self._socket])
            try:
                with suppress(KeyboardInterrupt):
                    # On Windows, Ctrl+C does not end a wait that has no time limit.
                    while not wait([serving], 0.2).done:
                        pass
            finally:
                self.stop()
                gc.unfreeze()
            serving.result()

    def stop(self) -> None:
        self._server.should_exit = True


def _open(url: str) -> None:
    # On a server with no screen, the browser found would be lynx, in our terminal.
    with suppress(webbrowser.Error):
        if type(webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
            webbrowser.open(url)


def _listen(port: int | None) -> socket.socket:
    """Listen on a port or, with none, on the default port or else any free one."""
    try:
        return socket.create_server((_LOOPBACK, _DEFAULT_PORT if port is None else port))
    except OSError:
        if port is None:
            return socket.create_server((_LOOPBACK, 0))
        raise SignlookupError(f"port {port} is taken or forbidden; choose another") from None
