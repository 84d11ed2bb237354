"""Accept only requests from the app's own page, in a browser that has the token."""

from collections.abc import Iterable
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
MISSING_TOKEN_MESSAGE = "Open the whole address that omitype serve printed, with its token."
FOREIGN_ORIGIN_MESSAGE = (
    "This host name or origin is not allowed. Behind a proxy, start omitype serve with --allow-host."
)
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # Patient data must not remain in the browser's cache.
}


class AuthMiddleware:
    """ASGI middleware. The token arrives once in the query string, and afterwards in a cookie.

    `hosts` are further names of this machine. `proxy_hosts` are `name[:port]` of reverse proxies.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        *,
        cookie_name: str,
        cookie_path: str,
        hosts: Iterable[str],
        proxy_hosts: Iterable[str],
    ) -> None:
        self.app, self.token, self.cookie_name = app, token, cookie_name
        self.cookie = f"{cookie_name}={token}; Path={cookie_path}; HttpOnly; SameSite=Lax"
        self.proxy_hosts = set(map(str.lower, proxy_hosts))
        self.host_names = {*LOOPBACK_HOSTS, *map(str.lower, hosts), *map(_strip_port, self.proxy_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        has_query_token = self._is_valid_token(request.query_params.get("token"))
        has_token = has_query_token or self._is_valid_token(request.cookies.get(self.cookie_name))
        if not (has_token and self._is_same_origin(request)):
            message = FOREIGN_ORIGIN_MESSAGE if has_token else MISSING_TOKEN_MESSAGE
            # Closing a websocket before it is accepted also gives status 403.
            response = PlainTextResponse(message, 403) if scope["type"] == "http" else WebSocketClose()
            return await response(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.append(name, value)  # A browser enforces a route's own policy in addition.
                if has_query_token:
                    is_https = request.headers.get("x-forwarded-proto") == "https"
                    headers.append("Set-Cookie", self.cookie + "; Secure" * is_https)
            await send(message)

        await self.app(scope, receive, send_with_headers)

    def _is_valid_token(self, token: str | None) -> bool:
        return compare_digest((token or "").encode(), self.token.encode())

    def _is_same_origin(self, request: HTTPConnection) -> bool:
        """Return whether the request names this server and comes from no other site. A tunnel may change the port."""
        headers = request.headers
        host = headers.get("host", "").lower()
        origins = {f"{scheme}://{name}" for scheme in ("http", "https") for name in (host, *self.proxy_hosts)}
        is_cross_origin = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return (
            _strip_port(host) in {*self.host_names, request.scope["server"][0]}
            and headers.get("origin") in {None, *origins}
            and not (is_cross_origin and headers.get("sec-fetch-dest") != "document")
        )


def _strip_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
