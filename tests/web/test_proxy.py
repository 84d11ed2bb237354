"""The app behind a reverse proxy."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from web.driver import start_server
from web.test_auth import send_request

BASE_PATH = "/user/ada%40lab/proxy/8000"


class ProxyHandler(StreamRequestHandler):
    """Forwards one request or websocket. Like JupyterHub's proxy, it strips the base path and rewrites Host."""

    def handle(self):
        request_line, *header_lines = iter(lambda: self.rfile.readline().strip().decode(), "")
        method, target, version = request_line.split()
        if not target.startswith(f"{BASE_PATH}/"):
            self.server.unroutable_targets.append(target)
            return
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in header_lines)}
        headers |= {"host": self.server.backend.netloc} | ({} if "upgrade" in headers else {"connection": "close"})
        lines = [f"{method} {target.removeprefix(BASE_PATH)} {version}", *map(": ".join, headers.items()), "", ""]
        with socket.create_connection(("127.0.0.1", self.server.backend.port)) as backend:
            backend.sendall("\r\n".join(lines).encode())
            threading.Thread(target=copy_stream, args=(self.rfile.read1, backend.sendall), daemon=True).start()
            copy_stream(backend.recv, self.request.sendall)
            with suppress(OSError):
                self.request.shutdown(socket.SHUT_RDWR)


def copy_stream(read, write):
    with suppress(OSError, ValueError):
        while chunk := read(65_536):
            write(chunk)


@contextmanager
def start_proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        proxy.daemon_threads, proxy.unroutable_targets = True, []
        proxy.handle_error = lambda *_: None  # Browsers open connections that they never use.
        proxy.host = f"hub.localhost:{proxy.server_address[1]}"  # Browsers resolve *.localhost to loopback.
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@pytest.fixture(scope="module")
def proxy_and_server(tmp_path_factory):
    with start_proxy() as proxy:
        options = "--temporary", "--base-path", f"{BASE_PATH}/", "--allow-host", proxy.host
        with start_server(tmp_path_factory.mktemp("web"), *options) as server:
            proxy.backend = urlsplit(server.url)
            yield proxy, server


def test_page_works_through_a_proxy_that_strips_the_base_path(proxy_and_server, open_page, data_directory):
    proxy, server = proxy_and_server
    assert f"https://{proxy.host}{BASE_PATH}/?token={server.token}" in server.startup_message
    app = open_page(server._replace(url=f"http://{proxy.host}{BASE_PATH}/?token={server.token}"))
    app.upload_files(data_directory / "mirna.csv")
    app.run_job()
    app.page.reload()
    app.expect_text("1–15 of 195")
    app.open_step("Take away")
    assert app.download_file("labels.csv").read_text().count("\n") == 196
    assert [cookie["path"] for cookie in app.page.context.cookies()] == [f"{BASE_PATH}/"]
    assert set(proxy.unroutable_targets) <= {"/favicon.ico"}  # The browser requests it by itself.


def test_page_works_with_the_base_path_intact(proxy_and_server, open_page):
    _, server = proxy_and_server
    app = open_page(server, f"{server.origin}{BASE_PATH}?token={server.token}")
    app.expect_text("Try an example")
    assert urlsplit(app.page.url).path == f"{BASE_PATH}/"


def test_allowed_host_still_requires_the_token(proxy_and_server):
    proxy, server = proxy_and_server
    path, headers = f"{BASE_PATH}/", {"Host": proxy.host, "Origin": f"https://{proxy.host}"}
    assert send_request(server, path, headers).status == 200
    assert send_request(server, path, headers, has_token=False).status == 403
    for foreign_headers in ({"Host": "other.test"}, {"Origin": "https://hub.localhost:1"}):
        assert send_request(server, path, headers | foreign_headers).status == 403
    response = send_request(server, f"{path}?token={server.token}", {"X-Forwarded-Proto": "https"}, has_token=False)
    assert response.headers["Set-Cookie"].endswith("; Secure")
