"""Ordinary clients, with their defaults."""

import json
import shutil
import socket
import subprocess

import pytest

from tests.api import in_process, ok, refused
from tests.samples import B

ROW = '{"rows": [[3, 2]]}'
JAVA = """
import java.net.URI;
import java.net.http.*;

class Score {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(args[0]))
            .POST(HttpRequest.BodyPublishers.ofString(args[1])).build();
        var client = HttpClient.newHttpClient();
        for (int i = 0; i < 2; i++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


@pytest.fixture(scope="module")
def url(live):
    ok(live.post("/v1/models/clients", json=B.json(method="lda")))
    return live.base_url.join("/v1/models/clients/predict")


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    call = in_process(tmp_path_factory.mktemp("models"), root_path="lda/")
    ok(call("POST", "/v1/models/b", json=B.json(method="lda") | {"columns": ["größe", "€"]}))
    return call


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_curl_may_offer_http2(url, framing):
    command = ["curl", "-s", "--noproxy", "*", "--http2", "--json", ROW, *framing, str(url)]
    assert json.loads(subprocess.check_output(command))["class"] == ["b"]


@pytest.mark.skipif(not shutil.which("javac"), reason="Needs a JDK.")
def test_javas_client(url, tmp_path):
    (source := tmp_path / "Score.java").write_text(JAVA)
    lines = subprocess.check_output(["java", source, str(url), ROW]).splitlines()
    assert [json.loads(line)["class"] for line in lines if line] == [["b"], ["b"]]


def test_offers_to_upgrade_may_be_pipelined(url):
    head = f"POST {url.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(ROW)}\r\n"
    offer = f"{head}Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n{ROW}"
    with socket.create_connection((url.host, url.port), timeout=20) as connection:
        connection.sendall(f"{offer * 2}{head}Connection: close\r\n\r\n{ROW}".encode())
        assert connection.makefile("rb").read().count(b'"class":["b"]') == 3


@pytest.mark.parametrize("charset", ["windows-1252", '"UTF-16"', "utf-8"])
def test_a_declared_charset_is_honoured(call, charset):
    texts = {
        "text/csv": "größe,€\n3,2\n",
        "application/json": '{"rows": [{"größe": 3, "€": 2}]}',
    }
    for kind, text in texts.items():
        content, declared = text.encode(charset.strip('"')), f"{kind}; Charset={charset}"
        for request in (
            {"content": content, "headers": {"content-type": declared}},
            {"files": {"data": ("table", content, declared)}},
        ):
            assert ok(call("POST", "/v1/models/b/predict", **request))["class"] == ["b"]


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("text/csv;q=0", "application/json"),
        ("text/csv; q=0.0, */*", "application/json"),
        ("text/csv;q=0.2, */*;q=0.9", "application/json"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
        ("image/png", "application/json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("application/json;q=.5, TEXT/CSV;charset=utf-8;q=0.75", "text/csv"),
        ("text/*, text/csv;q=0", "text/tab-separated-values"),
        ("application/vnd.apache.arrow.file", "application/vnd.apache.arrow.file"),
        ("application/json;q=0", "application/problem+json"),
    ],
)
def test_accept_is_weighed(call, accept, chosen):
    answer = call("POST", "/v1/models/b/predict", content=ROW, headers={"accept": accept})
    assert answer.headers["content-type"].partition(";")[0] == chosen


@pytest.mark.parametrize("kept", ["", "/lda"])
def test_behind_a_proxy_links_keep_the_root_path(call, kept):
    made = call("POST", f"{kept}/v1/models/c", json=B.json(method="lda"))
    assert made.headers["location"].startswith("/lda/v1/models/c@")
    assert ok(call("GET", made.headers["location"]))["name"] == "c"
    assert ok(call("POST", f"{kept}/v1/models/c/predict", content=ROW))["class"] == ["b"]
    assert "'/lda/openapi.json'" in call("GET", f"{kept}/docs").text
    assert call("GET", f"{kept}/static-offline-docs/swagger-ui.css").is_success
    assert ok(call("GET", f"{kept}/openapi.json"))["servers"] == [{"url": "/lda"}]
    assert "error" in call("GET", f"{kept}/v2/models/absent").json()
    refused(call("DELETE", f"{kept}/v1/models/c?version=1"), 422)
