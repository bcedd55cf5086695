"""Tests of the dashboard's sign-in, against a mock provider on the loopback interface."""

import json
import time
from types import SimpleNamespace

import httpx2 as httpx
import pytest
from starlette.responses import JSONResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dashboard.core.viewer import VIEWER_HEADER
from dashboard.shell.authentication import AuthenticationMiddleware
from dashboard.shell.sign_in import SESSION_SECONDS
from testing.identity_provider import (
    CLIENT_ID,
    CLIENT_SECRET,
    generate_signing_key,
    run_identity_provider,
)
from warehouse.workspace.settings import SECRET_VARIABLE
from warehouse.workspace.viewers import Viewer

SIGN_IN = {"issuer": "https://id.example.org", "client_id": CLIENT_ID, "allow": ["@lab.example"]}
WEBSOCKET_URL = "wss://results.example.org/_stcore/stream"
PUBLIC_URL = "https://results.example.org"


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"address": "0.0.0.0"}, "needs `sign_in`"),
        ({"url": PUBLIC_URL}, "needs `sign_in`"),
        ({"url": PUBLIC_URL, "sign_in": SIGN_IN}, SECRET_VARIABLE),
        ({"url": PUBLIC_URL, "sign_in": SIGN_IN | {"allow": []}}, "at least 1"),
        ({"url": "http://results.example.org", "sign_in": SIGN_IN}, "https://"),
    ],
)
def test_dashboard_refuses_to_start_with_insecure_settings(lab, settings, expected_message):
    lab.write_settings(dashboard=settings)
    assert expected_message in lab.run_command("dashboard", expect_success=False)


@pytest.fixture
def provider():
    with run_identity_provider() as provider:
        provider.claims = {"email": "ada@lab.example"}
        yield provider


def write_allow_list(lab, provider, *entries):
    sign_in = {"issuer": provider.url, "client_id": CLIENT_ID, "allow": list(entries)}
    lab.write_settings(dashboard={"url": PUBLIC_URL, "sign_in": sign_in})


async def echo_viewer(scope, receive, send):
    """Stand in for Streamlit: respond with the viewer headers, and echo WebSocket messages."""
    viewers = [value.decode() for name, value in scope["headers"] if name == VIEWER_HEADER]
    if scope["type"] == "http":
        await JSONResponse(viewers)(scope, receive, send)
        return
    websocket = WebSocket(scope, receive, send)
    await websocket.accept()
    await websocket.send_json([json.loads(value)["viewer"] for value in viewers])
    async for payload in websocket.iter_bytes():
        await websocket.send_bytes(payload)


def build_client(application):
    return TestClient(application, PUBLIC_URL, headers={"accept": "text/html"})


@pytest.fixture
def client(lab, provider, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, CLIENT_SECRET)
    write_allow_list(lab, provider, "@lab.example", "Guest@other.example")
    return build_client(AuthenticationMiddleware(echo_viewer, lab.workspace))


def fetch_callback_url(client, path="/"):
    provider_url = client.get(path, follow_redirects=False).headers["location"]
    return httpx.get(provider_url, trust_env=False).headers["location"]


def sign_in(client, path="/"):
    client.cookies.clear()
    return client.get(fetch_callback_url(client, path))


def test_only_valid_tokens_of_listed_users_are_accepted(client, provider):
    for claims, expected_status, expected_text in [
        ({}, 200, "[]"),
        ({"email": "guest@Other.example"}, 200, "[]"),
        ({"email": "<b>eve@other.example"}, 403, "&lt;b&gt;eve@other.example is not on"),
        ({"email": "eve@sub.lab.example"}, 403, "eve@sub.lab.example is not on"),
        ({"email_verified": False}, 403, "not verified the address ada@lab.example"),
        ({"aud": "another"}, 403, "sign-in failed"),
        ({"nonce": "replayed"}, 403, "sign-in failed"),
        ({"exp": 1}, 403, "sign-in failed"),
    ]:
        provider.claims = {"email": "ada@lab.example"} | claims
        response = sign_in(client)
        assert (response.status_code, expected_text in response.text) == (expected_status, True)
    provider.claims = {"email": "ada@lab.example"}
    provider.signing_key = generate_signing_key()
    assert sign_in(client).status_code == 403


def test_a_callback_works_once_and_only_in_the_browser_that_started_it(client):
    callback_url = fetch_callback_url(client, f"{PUBLIC_URL}//other.example/sql?q=1")
    assert build_client(client.app).get(callback_url).status_code == 403
    assert client.get(callback_url).url == f"{PUBLIC_URL}/other.example/sql?q=1"
    assert client.get(callback_url).status_code == 403


def test_a_session_expires_and_says_so(client, monkeypatch):
    assert sign_in(client).status_code == 200
    later = time.time() + SESSION_SECONDS
    monkeypatch.setattr("dashboard.shell.sign_in.time", SimpleNamespace(time=lambda: later))
    for accepted_type in ("*/*", "text/html"):
        response = client.get("/", headers={"accept": accepted_type})
        assert (response.status_code, "session has expired" in response.text) == (401, True)
    assert client.get("/", follow_redirects=False).status_code == 302


def test_a_websocket_has_the_servers_identity_until_its_user_is_removed(client, lab, provider):
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(WEBSOCKET_URL):
        pass
    sign_in(client)
    supplied = {VIEWER_HEADER.decode(): json.dumps({"viewer": {"is_local": True}})}
    assert client.get("/", headers=supplied).json() == []
    with client.websocket_connect(WEBSOCKET_URL, headers=supplied) as websocket:
        (viewer,) = websocket.receive_json()
        assert (viewer["email"], viewer["is_local"]) == ("ada@lab.example", False)
        websocket.send_bytes(b"rerun")
        assert websocket.receive_bytes() == b"rerun"
        write_allow_list(lab, provider, "guest@other.example")
        websocket.send_bytes(b"rerun")
        assert ForwardMsg.FromString(websocket.receive_bytes()).HasField("auth_redirect")
    assert "ada@lab.example is not on" in client.get("/").text


@pytest.mark.parametrize("content", ["", "dashboard: ["])
def test_unusable_settings_refuse_everyone_and_are_logged_once(client, lab, caplog, content):
    assert sign_in(client).status_code == 200
    (lab.root / "interloci.yaml").write_text(content)
    assert [client.get("/").status_code for _ in range(2)] == [403, 403]
    assert caplog.text.count("refuses every user until this is fixed: interloci.yaml") == 1


def test_a_public_dashboard_has_anonymous_viewers(lab):
    lab.write_settings(dashboard={"public": True})
    client = build_client(AuthenticationMiddleware(echo_viewer, lab.workspace))
    with client.websocket_connect(WEBSOCKET_URL) as websocket:
        assert [Viewer(**fields) for fields in websocket.receive_json()] == [Viewer()]
