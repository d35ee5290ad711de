"""The footage shows people's faces, so only the page that this server gave out may ask for it."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signlookup import limits

UPLOADS = "/api/uploads"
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


class Guard:
    """Serves `app` under /`secret`/, which other users of a shared computer cannot guess."""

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
        most = limits.MAX_UPLOAD_BYTES if f"/{rest}" == UPLOADS else _MAX_REQUEST_BYTES
        if int(length) > most:
            return 413, f"That is larger than the limit of {most:,} bytes."
        return None
