"""A mock OpenID Connect provider on the loopback interface."""

import base64
import hashlib
import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID = "interloci"
CLIENT_SECRET = "a secret"
_KEY_ID = "1"


def generate_signing_key():
    """Generate an RSA key. All keys share one ID, so only their signatures differ."""
    return RSAKey.generate_key(2048, {"kid": _KEY_ID})


class MockIdentityProvider(ThreadingHTTPServer):
    """A provider that authenticates every request as the user that `claims` describes.

    Attributes:
        url: The issuer URL.
        claims: Claims that add to, or override, those of a valid ID token.
        published_key: The key whose public part the provider publishes.
        signing_key: The key that signs ID tokens. Replace it to make the signature invalid.
        authorization_request: The query parameters of the latest authorisation request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims = {}
        self.published_key = self.signing_key = generate_signing_key()
        self.authorization_request = {}

    def create_id_token(self):
        """Return a signed ID token for the latest authorisation request."""
        now = int(time.time())
        valid_claims = {
            "iss": self.url,
            "aud": CLIENT_ID,
            "sub": "1",
            "iat": now,
            "exp": now + 600,
            "nonce": self.authorization_request["nonce"],
            "email_verified": True,
        }
        header = {"alg": "RS256", "kid": _KEY_ID}
        return jwt.encode(header, valid_claims | self.claims, self.signing_key)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        """Serve the key set, the authorisation endpoint or the discovery document."""
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/keys":
            self._send_json(KeySet([provider.published_key]).as_dict(private=False))
        elif url.path == "/authorize":
            request = provider.authorization_request = dict(parse_qsl(url.query))
            query = urlencode({"code": "code", "state": request["state"]})
            self._send_json({}, 302, Location=f"{request['redirect_uri']}?{query}")
        else:
            self._send_json(
                {
                    "issuer": provider.url,
                    "authorization_endpoint": f"{provider.url}/authorize",
                    "token_endpoint": f"{provider.url}/token",
                    "jwks_uri": f"{provider.url}/keys",
                }
            )

    def do_POST(self):
        """Serve the token endpoint, after checking the PKCE verifier and the client ID."""
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        verifier_digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(verifier_digest).decode().rstrip("=")
        assert challenge == provider.authorization_request["code_challenge"]
        credentials = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        assert credentials.startswith(f"{CLIENT_ID}:".encode())
        id_token = provider.create_id_token()
        self._send_json({"access_token": "token", "token_type": "Bearer", "id_token": id_token})

    def log_message(self, *_):
        """Suppress the access log."""

    def _send_json(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@contextmanager
def run_identity_provider():
    """Serve a `MockIdentityProvider` in a thread, and yield it."""
    with MockIdentityProvider() as provider:
        Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
