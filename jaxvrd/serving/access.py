"""Who may use the server. A page on another site must not, although the user's browser can reach it."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jaxvrd.core.errors import require

_COOKIE = "jaxvrd_token"
_SHORTEST_TOKEN = 16


class Access:
    """Checks `Host`, `Origin` and the token of each request.

    Args:
        host: the address to listen on.
        token: what every client must send; it may be empty only on loopback.
        names: further host names by which clients may reach the server.
    """

    def __init__(self, host: str = "127.0.0.1", token: str = "", names: Sequence[str] = ()) -> None:
        address = _address(host)
        is_loopback = host == "localhost" or bool(address and address.is_loopback)
        require(
            token or (is_loopback and not names),
            "Other machines could reach this server, so it needs a token. Set JAXVRD_TOKEN to a long secret.",
        )
        is_usable = len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()
        require(not token or is_usable, f"JAXVRD_TOKEN must have {_SHORTEST_TOKEN} or more ASCII characters.")
        self.host = host
        self.token = token
        self._is_loopback = is_loopback
        self._names = {name.lower() for name in ["localhost", host, *names]}
        if not is_loopback:
            self._names.add(socket.gethostname().lower())

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Wraps an app in these checks."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            answer = self._refusal_or_login(Request(scope)) if scope["type"] == "http" else None
            handler = app if answer is None else answer
            await handler(scope, receive, send)

        return guarded

    def _refusal_or_login(self, request: Request) -> Response | None:
        """Returns a refusal, a redirect that logs a browser in, or None if the request may pass."""
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        if not self._is_allowed_host(host):
            return _refusal(400, "This host name is not known. Start the server with --allow-host NAME.")
        # An <img> or a <script> of another site sends no Origin, but says where it comes from.
        is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_embedded &= request.headers.get("sec-fetch-dest") != "document"
        if is_embedded or (origin and origin.lower().partition("://")[2] != host):
            return _refusal(403, "Pages of other sites may not use this server.")
        if not self.token or request.scope["path"] == "/health":
            return None
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            # Redirect to an address without the token, so that it does not stay in the browser's history.
            redirect = RedirectResponse("./", 303)
            redirect.set_cookie(_COOKIE, self.token, httponly=True, samesite="lax")
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE)):
            return None
        return _refusal(401, "Send the header Authorization: Bearer TOKEN or, in a browser, open /?token=TOKEN.")

    def _is_allowed_host(self, host: str) -> bool:
        """Guards against DNS rebinding, where another site points its name at this machine. IP addresses are safe."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            address = _address(name)
            return name in self._names or bool(address and (address.is_loopback or not self._is_loopback))
        return False

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self.token.encode())


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
