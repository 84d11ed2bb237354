import os
from uuid import uuid4

import pytest
from storage import s3_servers

from omitype.storage.paths import parse_path

BUCKET = "cohorts"


@pytest.fixture(scope="module")
def proxy_server(tmp_path_factory):
    """A proxy before an S3 server, to which the environment directs every request."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with (
            s3_servers.run_s3_server(tmp_path_factory.mktemp("s3"), BUCKET) as port,
            s3_servers.FaultProxy(port) as proxy,
        ):
            for name, value in s3_servers.get_s3_environment(proxy.port).items():
                patch.setenv(name, value)
            yield proxy


@pytest.fixture
def proxy(proxy_server):
    yield proxy_server
    proxy_server.intercept = lambda request_line: None


@pytest.fixture
def prefix(proxy):
    """An empty prefix, whose name needs escaping in a URL."""
    return parse_path(f"s3://{BUCKET}/study 100%+{uuid4().hex[:8]}")
