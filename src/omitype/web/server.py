"""Start the server, and delete its temporary files when it stops."""

import secrets
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from omitype.exceptions import InputError
from omitype.pipeline import inspection
from omitype.web import page, proxy, routes
from omitype.web.auth import LOOPBACK_HOSTS, AuthMiddleware
from omitype.web.options import ServeOptions
from omitype.web.state import ServerState
from omitype.web.task_queue import TaskQueue
from omitype.web.workspace import Workspace, open_session_directory, prepare_workspace_directory

WILDCARD_HOSTS = ("0.0.0.0", "::")


def serve(**parameters: Any) -> None:
    """Print the address of the web app, and serve it until interrupted. Jobs share the current memory budget.

    Parameters
    ----------
    **parameters
        The fields of `ServeOptions`.
    """
    options = ServeOptions(**parameters)
    data_directory = _resolve_data_directory(options.data)
    max_upload_bytes = inspection.parse_memory_size(options.max_upload, "max_upload")
    base_path, token = proxy.normalize_base_path(options.base_path), secrets.token_hex(24)
    proxy.allow_proxy_hosts(options.allow_host)
    with ExitStack() as stack:
        listener = stack.enter_context(_create_listener(options.host, options.port))
        port = listener.getsockname()[1]
        workspace = _open_workspace(options, stack)
        queue = TaskQueue(inspection.get_memory_limit(), workspace.temporary_directory)
        app = AuthMiddleware(
            proxy.BasePathMiddleware(
                _create_app(ServerState(workspace, queue, data_directory, max_upload_bytes)), base_path
            ),
            token,
            cookie_name=f"omitype-{port}",
            cookie_path=f"{base_path}/",
            hosts=[options.host] if options.host in LOOPBACK_HOSTS else [options.host, socket.gethostname()],
            proxy_hosts=options.allow_host,
        )
        # The access log would contain the token.
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2))
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: setattr(server, "should_exit", True))  # The terminal was closed.
        print(_format_startup_message(options, port, f"{base_path}/?token={token}", workspace), flush=True)
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _create_app(state: ServerState) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            state.queue.shutdown()

    return Starlette(routes=[*routes.create_routes(state), Mount("/", page.create_app(state))], lifespan=lifespan)


def _open_workspace(options: ServeOptions, stack: ExitStack) -> Workspace:
    if options.temporary and options.workspace:
        raise InputError("`temporary` keeps nothing, so it excludes `workspace`. Give only one.", parameter="workspace")
    temporary_directory = stack.enter_context(open_session_directory(Path(tempfile.gettempdir())))
    default_parent = temporary_directory if options.temporary else platformdirs.user_data_path("omitype", False)
    directory = Path(options.workspace or default_parent / "workspace").expanduser().resolve()
    prepare_workspace_directory(directory)
    staging_directory = stack.enter_context(open_session_directory(directory))
    return Workspace(directory, staging_directory, temporary_directory, is_persistent=not options.temporary)


def _format_startup_message(options: ServeOptions, port: int, url_path: str, workspace: Workspace) -> str:
    host = options.host
    host_name = socket.gethostname() if host in WILDCARD_HOSTS else f"[{host}]" if ":" in host else host
    origins = [*(f"https://{proxy_host}" for proxy_host in options.allow_host), f"http://{host_name}:{port}"]
    lines = ["omitype is running. Open this address in a browser:", ""]
    lines += [*(f"    {origin}{url_path}" for origin in origins), ""]
    if host not in LOOPBACK_HOSTS:
        lines.append("Other machines can connect, and traffic is not encrypted. An SSH tunnel is safer.")
    if workspace.is_persistent:
        lines.append(f"Results (labels, models, reports and settings) are kept in {workspace.directory}.")
        lines.append("Ctrl-C stops the server and deletes the uploads, except those that you choose to keep.")
    else:
        lines.append("Nothing is kept: Ctrl-C stops the server and deletes all uploads and results.")
    return "\n".join(lines)


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        message = f"Port {port} of {host} cannot be used ({error}). Set `port=0` to pick a free one."
        raise InputError(message, parameter="port") from None


def _resolve_data_directory(data: str | None) -> Path | None:
    if data is None:
        return None
    if not (directory := Path(data).expanduser().resolve()).is_dir():
        raise InputError(f"`data` must be a directory, got {data}.", path=data, parameter="data")
    return directory
