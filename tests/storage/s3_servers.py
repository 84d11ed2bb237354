"""S3 servers on loopback, and a proxy that adds latency and faults. The tests and bench/ share them."""

import json
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

LOOPBACK = "127.0.0.1"
ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy-secret-key"
# The path of SeaweedFS's `weed` executable. Without it, the server is moto.
SEAWEEDFS_VARIABLE = "OMITYPE_SEAWEEDFS"


def find_free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def get_s3_environment(port):
    """Return variables that direct every request, also one for instance metadata, to `port`."""
    return {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": f"http://{LOOPBACK}:{port}",
        "NO_PROXY": LOOPBACK,
    }


def create_boto_client(port):
    import boto3
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 1}, proxies={})
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
    return session.client("s3", endpoint_url=f"http://{LOOPBACK}:{port}", config=config)


@contextmanager
def run_s3_server(directory, bucket, timeout=120):
    """Start a server with one bucket, and yield its port."""
    from botocore.exceptions import BotoCoreError, ClientError

    port, *other_ports = find_free_ports(8)
    if executable := os.environ.get(SEAWEEDFS_VARIABLE):
        command = _get_seaweedfs_command(executable, directory, [port, *other_ports])
    else:
        command = [sys.executable, "-m", "moto.server", "--host", LOOPBACK, "--port", str(port)]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            client, deadline = create_boto_client(port), time.monotonic() + timeout
            while True:
                with suppress(BotoCoreError, ClientError):
                    client.create_bucket(Bucket=bucket)
                # SeaweedFS accepts objects only after it has elected a leader.
                with suppress(BotoCoreError, ClientError):
                    client.put_object(Bucket=bucket, Key="ready", Body=bytes(2**16))
                    break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise TimeoutError(f"{command[0]} did not start")
                time.sleep(0.2)
            yield port
        finally:
            server.kill()


def _get_seaweedfs_command(executable, directory, ports):
    identity = {"name": "test", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    names = [f"{service}.port{suffix}" for service in ("s3", "master", "volume", "filer") for suffix in ("", ".grpc")]
    options = dict(zip(names, ports, strict=True)) | {
        "dir": directory,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "s3": "true",
        "s3.config": directory / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 32,
    }
    return [executable, "server", *(f"-{name}={value}" for name, value in options.items())]


class FaultProxy(socketserver.ThreadingTCPServer):
    """Forward requests after `latency` seconds. `intercept(request_line)` may return a response to send instead.

    An empty response drops the connection, as a restarting server does.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream_port, latency=0):
        super().__init__((LOOPBACK, 0), _ProxyHandler)
        self.upstream_port, self.latency, self.port = upstream_port, latency, self.server_address[1]
        self.intercept = lambda request_line: None
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def format_error_response(status, code, detail=""):
    body = f"<Error><Code>{code}</Code>{detail}</Error>"
    return f"HTTP/1.1 {status} Error\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()


class _ProxyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        buffer, is_new_request = memoryview(bytearray(2**20)), True
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.upstream_port)) as upstream:
            for connection in (self.request, upstream):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while True:
                source = select.select([upstream, self.request], [], [])[0][0]
                if not (content := buffer[: source.recv_into(buffer)]):
                    return
                if source is self.request and is_new_request:
                    time.sleep(self.server.latency)
                    response = self.server.intercept(bytes(content[:500]).partition(b"\r")[0].decode("latin-1"))
                    if response is not None:
                        self.request.sendall(response)
                        self.request.shutdown(socket.SHUT_WR)
                        while self.request.recv_into(buffer):
                            pass
                        return
                is_new_request = source is upstream
                (self.request if source is upstream else upstream).sendall(content)
