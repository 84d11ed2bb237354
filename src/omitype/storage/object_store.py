"""Connections to object stores through obstore, and its errors as omitype's. Credentials stay in this module."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any

import dask

from omitype.exceptions import InputError

DEFAULT_STORAGE_TIMEOUT = "60s"
MAX_BACKOFF = timedelta(seconds=3)
_ENVIRONMENT_PREFIXES = ("AWS_", "GOOGLE_", "AZURE_")
_AWS_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_", "AWS_CONTAINER_", "AWS_SKIP_SIGNATURE")
_TRANSIENT_CLIENT_STATUSES = (408, 429)


class StorageError(ConnectionError):
    """An object store did not respond, or kept failing, until the timeout. The job can be resumed."""


def get_storage_timeout() -> float:
    """Return the seconds for which a failing request is retried."""
    return dask.utils.parse_timedelta(dask.config.get("omitype.storage-timeout", DEFAULT_STORAGE_TIMEOUT))


def connect(url: str, timeout: float | None = None) -> Any:
    """Return an obstore store rooted at `url`, with the credentials and the endpoint of this process's environment."""
    environment = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_ENVIRONMENT_PREFIXES))
    return _create_store(url, timeout or get_storage_timeout(), environment)


@contextmanager
def translate_errors(url: object) -> Iterator[None]:
    """Convert obstore's errors. Only the status and the error code are kept, since the rest may quote credentials."""
    from obstore import exceptions

    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(f"{url} does not exist") from None
    except exceptions.BaseError as error:
        match = re.search(r"status code: (\d{3})", str(error))
        status = int(match[1]) if match else None
        details = " ".join([f"HTTP {status}"] * bool(status) + re.findall(r"<Code>(\w+)</Code>", str(error))[:1])
        details = details or type(error).__name__
        if isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError):
            status = 403
        if status in (401, 403):
            cause = f"access was denied ({details}). Check the credentials in the environment, also on the workers."
        elif status == 404:
            cause = f"the bucket does not exist ({details}). Check its name and the endpoint."
        elif status and status < 500 and status not in _TRANSIENT_CLIENT_STATUSES:
            cause = f"the request was rejected ({details}). Check the address, the region and the endpoint."
        elif isinstance(error, exceptions.InvalidPathError):
            cause = "it is not a valid object key. Check the address."
        else:
            raise StorageError(
                f"{url}: the object store kept failing or did not respond ({details}). "
                "Check the endpoint, the network, and that the environment has credentials."
            ) from None
        raise InputError(f"{url}: {cause}", path=str(url)) from None


@lru_cache(maxsize=32)
def _create_store(url: str, timeout: float, environment: tuple[tuple[str, str], ...]) -> Any:
    from obstore.store import from_url

    # obstore does not know this variable, and would query the instance metadata service.
    if (
        url.startswith("s3:")
        and dict(environment).get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
        and not any(name.startswith(_AWS_CREDENTIAL_VARIABLES) for name, _ in environment)
    ):
        raise InputError(f"{url}: there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.", path=url)
    duration = timedelta(seconds=timeout)
    backoff: Any = {"init_backoff": timedelta(seconds=0.1), "max_backoff": MAX_BACKOFF, "base": 2}
    return from_url(
        url,
        # HTTP is used only if the configured endpoint says so. A large object may take long, but must not stall.
        client_options={"allow_http": True, "read_timeout": duration, "timeout": timedelta(days=1)},
        retry_config={"backoff": backoff, "max_retries": 10_000, "retry_timeout": duration},
    )
