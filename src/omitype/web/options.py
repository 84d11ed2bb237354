"""The options of the server. This module imports no web framework, so that `--help` works without the extra."""

from dataclasses import dataclass

from omitype.options import define_option


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """Where the server listens, what it may read, and what it keeps."""

    port: int = define_option(8000, "the port to listen on (default: 8000; 0 picks a free one)", "PORT", type=int)
    host: str = define_option("127.0.0.1", "the address to listen on (default: this machine alone)", "ADDRESS")
    data: str | None = define_option(None, "a directory whose files can be opened without an upload", "DIR")
    max_upload: str = define_option("5GB", "the size limit of one upload (default: 5GB)", "SIZE")
    workspace: str | None = define_option(
        None, "the directory that keeps the results (default: omitype/workspace in the user's data directory)", "DIR"
    )
    temporary: bool = define_option(False, "keep nothing: delete the results too when the server stops", type=bool)
    base_path: str = define_option("", "the URL path under which a reverse proxy serves the app", "PATH")
    allow_host: tuple[str, ...] = define_option(
        (),
        "the host name of a reverse proxy, with its port unless that is 80 or 443; repeatable",
        "NAME",
        multiple=True,
    )
