"""The requests and options that the server refuses."""

import re
import signal
import socket
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest
from web.driver import TIMEOUT_SECONDS, start_server

from omitype.cli import main

WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def send_request(server, path, headers=None, *, method="GET", body=None, has_token=True):
    url = urlsplit(server.url)
    cookie = {"Cookie": f"omitype-{url.port}={server.token}"} if has_token else {}
    connection = HTTPConnection(url.netloc)
    connection.request(method, path, body, cookie | (headers or {}))
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def create_analysis(server):
    return "/analyses/" + re.search(r'data-analysis="(\w+)"', send_request(server, "/").text)[1]


@pytest.fixture
def analysis_path(server):
    return create_analysis(server)


def test_every_request_requires_token_host_and_origin(server, analysis_path):
    for method, path, headers, expected_status in (
        ("GET", "/", {}, 200),
        ("GET", "/static/app.js", {}, 200),
        ("GET", "/websocket/", WEBSOCKET_HEADERS, 101),
        ("GET", f"{analysis_path}/results/0/labels.csv", {}, 404),
        ("PUT", f"{analysis_path}/uploads/cohort?name=", {}, 400),
    ):
        assert send_request(server, path, headers | {"Origin": server.origin}, method=method).status == expected_status
        assert send_request(server, path, headers, method=method, has_token=False).status == 403
        for foreign_headers in (
            {"Host": "other.test"},
            {"Origin": "http://other.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        ):
            assert send_request(server, path, headers | foreign_headers, method=method).status == 403
    assert send_request(server, "/?token=%C3%A9", has_token=False).status == 403
    assert "HttpOnly" in send_request(server, f"/?token={server.token}", has_token=False).headers["Set-Cookie"]


def test_browser_without_token_gets_instructions(browser, server):
    page = browser.new_page()
    assert page.goto(server.origin).status == 403
    assert "with its token" in page.inner_text("body")
    page.goto(server.url)
    page.wait_for_url("**/?analysis=*")
    assert server.token not in page.url
    page.close()


def test_server_listens_on_loopback(server):
    connections = server.process.net_connections()
    assert [connection.laddr.ip for connection in connections if connection.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize("name", ["../bad.csv", "a/bad.csv", "..\\bad.csv", "..", "bad\0.csv", "bad" * 100])
def test_invalid_file_name_is_refused(server, analysis_path, name):
    response = send_request(server, f"{analysis_path}/uploads/cohort?name={quote(name)}", method="PUT", body=b"a,b")
    assert (response.status, response.text[-16:]) == (400, "Rename the file.")
    assert not list(server.temporary_directory.rglob("*bad*.csv"))


def test_oversized_upload_is_refused_unread(server, analysis_path):
    path = f"{analysis_path}/uploads/cohort?name=big.csv"
    response = send_request(server, path, {"Content-Length": "2000001"}, method="PUT")
    assert response.status == 413
    assert "over the limit of 2 MB" in response.text
    assert send_request(server, path, {"Transfer-Encoding": "chunked"}, method="PUT").status == 411


def test_sighup_deletes_uploads(tmp_path):
    inherited_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the server would ignore it.
    try:
        with start_server(tmp_path) as server:
            path = f"{create_analysis(server)}/uploads/cohort?name=a.csv"
            assert send_request(server, path, method="PUT", body=b"a").status == 204
            assert list(tmp_path.rglob("a.csv"))
            server.process.send_signal(signal.SIGHUP)
            assert server.process.wait(TIMEOUT_SECONDS) == 0
    finally:
        signal.signal(signal.SIGHUP, inherited_handler)
    assert not list(server.temporary_directory.iterdir())
    assert not list(tmp_path.rglob("a.csv"))


def test_invalid_options_name_their_remedy(tmp_path, capsys):
    (tmp_path / "thesis.txt").touch()
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        for options, expected_text in (
            (["--port", str(occupied_socket.getsockname()[1])], "--port 0"),
            (["--data", str(tmp_path / "absent")], "--data must be a directory"),
            (["--max-upload", "plenty"], "--max-upload must be a size"),
            (["--base-path", "/a;b"], "--base-path must be"),
            (["--allow-host", "https://hub.test"], "without a scheme"),
            (["--temporary"], "Give only one"),
            ([], "new or empty directory"),
        ):
            assert main(["serve", "--port", "0", "--workspace", str(tmp_path), *options]) == 2
            assert expected_text in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
