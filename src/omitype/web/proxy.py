"""Serve the app under a reverse proxy's URL path. The page itself uses relative URLs only."""

import os
import re
from collections.abc import Sequence
from urllib.parse import unquote

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from omitype.exceptions import InputError

_BASE_PATH = re.compile(r"(/(?!\.+(/|$))[\w.~@%+:=-]+)*", re.ASCII)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:]+\])(:\d+)?", re.ASCII | re.IGNORECASE)


class BasePathMiddleware:
    """ASGI middleware that strips `base_path`, unless the proxy has already done so."""

    def __init__(self, app: ASGIApp, base_path: str) -> None:
        self.app, self.base_path, self.decoded_path = app, base_path, unquote(base_path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] == self.decoded_path:
            # Relative URLs resolve against the base path only if it ends with a slash.
            return await RedirectResponse(f"{self.base_path}/?{scope['query_string'].decode()}")(scope, receive, send)
        if scope.get("path", "").startswith(f"{self.decoded_path}/"):
            scope = {**scope, "path": scope["path"].removeprefix(self.decoded_path)}
        await self.app(scope, receive, send)


def normalize_base_path(base_path: str) -> str:
    """Return `base_path` with a leading slash and no trailing one. The root is the empty string."""
    normalized = f"/{base_path.strip('/')}".rstrip("/")
    if not _BASE_PATH.fullmatch(normalized):
        message = f"`base_path` must be a percent-encoded URL path such as /user/ada/proxy/8000, got {base_path!r}."
        raise InputError(message, parameter="base_path")
    return normalized


def allow_proxy_hosts(hosts: Sequence[str]) -> None:
    """Validate `hosts`, and add them to the origins from which Shiny accepts a websocket."""
    for host in hosts:
        if not _HOST.fullmatch(host):
            message = f"`allow_host` must be one host name such as hub.example.org, without a scheme, got {host!r}."
            raise InputError(message, parameter="allow_host")
    if hosts:
        os.environ["SHINY_WEBSOCKET_ALLOWED_ORIGINS"] = ",".join(hosts)
