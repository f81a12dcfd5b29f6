"""The cookie has its key's rights and no more, and the page's files are all that is open."""

import time

import pytest

from separatrix_service import workbench
from separatrix_service.http import sessions
from tests.api import in_process, ok, refused

API, PREDICT = "the-key-for-everything", "the-key-for-scoring"


@pytest.fixture
def send(tmp_path):
    return in_process(tmp_path, api_key=API, predict_key=PREDICT)


def signed_in(send, key):
    answer = send("POST", "/v1/session", headers={"authorization": f"Bearer {key}"})
    cookie, *marks = answer.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(marks)
    assert key not in cookie
    return {"cookie": cookie}


def test_a_session_has_the_rights_of_its_key(send):
    full, limited = signed_in(send, API), signed_in(send, PREDICT)
    assert ok(send("GET", "/v1/models", headers=limited))["total"] == 0
    refused(send("GET", "/v1/models/m/report", headers=limited), 403)
    refused(send("GET", "/v1/models/m/report", headers=full), 404)
    refused(send("DELETE", "/v1/models/m", headers=full | {"origin": "http://other.example"}), 403)
    refused(send("POST", "/v1/session", headers=full), 401)


def test_a_session_ends_with_its_time_or_its_key(send, tmp_path, monkeypatch):
    headers = signed_in(send, API)
    assert in_process(tmp_path, api_key=API)("GET", "/v1/models", headers=headers).is_success
    refused(in_process(tmp_path, api_key=PREDICT)("GET", "/v1/models", headers=headers), 401)
    later = time.time() + sessions.SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    refused(send("GET", "/v1/models", headers=headers), 401)


@pytest.mark.parametrize("value", [b"", b"9" * 5000, b"\xb2.\xe9", API.encode(), b"99999999999.0"])
def test_any_other_cookie_is_no_key(send, value):
    cookie = sessions.COOKIE.encode() + b"=" + value
    refused(send("GET", "/v1/models", headers={"cookie": cookie}), 401)


def test_the_root_path_without_its_slash_leads_to_the_page(tmp_path):
    assert in_process(tmp_path, root_path="/lda")("GET", "/lda").headers["location"] == "/lda/"


def test_only_the_workbenchs_own_files_are_served(send):
    for name in workbench.FILES:
        assert send("GET", f"/workbench/{name}").content
    assert "unsafe" not in send("GET", "/").headers["content-security-policy"]
    for name in ("%2e%2e/__init__.py", "model", ""):
        refused(send("GET", f"/workbench/{name}"), 404)
