"""The review page, served to this computer alone."""

import gc
import getpass
import mimetypes
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles

from signlookup.corpus import Corpus
from signlookup.errors import SignlookupError
from signlookup.linking.worklist import Worklist
from signlookup.review.corpus_routes import corpus_routes
from signlookup.review.group_routes import group_routes
from signlookup.review.guard import Guard
from signlookup.review.open_queries import OpenQueries
from signlookup.review.query_routes import query_routes
from signlookup.review.search_routes import search_routes
from signlookup.review.verdict_routes import verdict_routes
from signlookup.spotting.search import tracks_to_search

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8765


def create_app(corpus: Corpus, secret: str, annotator: str | None = None) -> Guard:
    # Windows takes these from its registry, where they are often wrong.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = FastAPI(openapi_url=None)

    @app.exception_handler(SignlookupError)
    def explain(_: Request, error: SignlookupError) -> PlainTextResponse:
        return PlainTextResponse(str(error), 400)

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> PlainTextResponse:
        first = error.errors()[0]
        return PlainTextResponse(f"{first['loc'][-1]}: {first['msg']}", 422)

    queries, worklist = OpenQueries(corpus), Worklist(corpus.store)
    app.include_router(query_routes(corpus, queries), prefix="/api")
    app.include_router(search_routes(corpus, queries, worklist), prefix="/api")
    app.include_router(group_routes(corpus.store), prefix="/api")
    app.include_router(corpus_routes(corpus, worklist), prefix="/api")
    app.include_router(
        verdict_routes(corpus.store, worklist, annotator, _login_name()), prefix="/api"
    )
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, secret)


def _login_name() -> str:
    with suppress(KeyError, OSError, ImportError):
        return getpass.getuser()
    return "annotator"


class Server:
    """Listens from the moment it is made, and answers while `run` runs."""

    def __init__(
        self, corpus: Corpus, port: int | None = None, annotator: str | None = None
    ) -> None:
        # An empty index is reported, and the model loaded, before there is a page to wait on.
        tracks_to_search(corpus.store)
        corpus.ranker()
        secret = secrets.token_hex(12)
        self._socket = _listen(port)
        self.url = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/{secret}/"
        config = uvicorn.Config(
            create_app(corpus, secret, annotator),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,
            log_level="error",
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def run(self, *, open_browser: bool = False) -> None:
        if open_browser:
            threading.Thread(target=_open, args=(self.url,), daemon=True).start()
        # Or each count of many verdicts has the collector walk every library, again and again.
        gc.freeze()
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _open(url: str) -> None:
    # On a server with no screen, the browser found would be lynx, in our terminal.
    with suppress(webbrowser.Error):
        if type(webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
            webbrowser.open(url)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError:
        if port is None:
            return socket.create_server((LOOPBACK, 0))
        raise SignlookupError(f"port {port} is taken or forbidden; choose another") from None
