"""Signing in and out: the sessions, their cookies, and the response at each step.

Sessions are stored on the server, so that signing out also invalidates a copied cookie and an open
tab. A restart ends them all.
"""

import secrets
import time
from typing import NamedTuple
from urllib.parse import quote

from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response

from dashboard.shell.notices import build_notice, build_redirect
from dashboard.shell.openid import OpenIdClient, PendingSignIn, get_state, identify_viewer
from warehouse.common.files import logger
from warehouse.workspace.settings import SignInSettings
from warehouse.workspace.viewers import Viewer

CALLBACK_PATH = "/signed-in"
SIGN_OUT_PATH = "/sign-out"
SESSION_SECONDS = 12 * 3600

_SESSION_COOKIE = "interloci"
_SESSION_COOKIE_SECONDS = 7 * 24 * 3600  # It outlives the session, so that expiry is detected.
_SIGNED_OUT = "signed-out"  # The session cookie's value after a sign-out or a refusal.
_PENDING_COOKIE_PREFIX = "interloci-"  # Followed by the sign-in's `state`.
_PENDING_COOKIE_SECONDS = 3600
_EXPIRED_HEADING = "Your session has expired"


class _Session(NamedTuple):
    viewer: Viewer
    expiry_time: float


class SignInHandler:
    """Keeps the sessions, and responds to requests that the dashboard does not serve.

    Args:
        settings: The provider's settings when the server started.
        origin: The dashboard's public URL.
    """

    def __init__(self, settings: SignInSettings, origin: str) -> None:
        self._settings = settings
        self._origin = origin
        self._client = OpenIdClient(settings, f"{origin}{CALLBACK_PATH}")
        self._sessions: dict[str, _Session] = {}

    def get_viewer(self, connection: HTTPConnection) -> Viewer | None:
        """Return the signed-in user, or None without an unexpired session.

        Args:
            connection: An HTTP request or a WebSocket.
        """
        session = self._sessions.get(connection.cookies.get(_SESSION_COOKIE, ""))
        return session.viewer if session and time.time() < session.expiry_time else None

    async def build_response(self, request: Request, allow_list: list[str]) -> Response:
        """Respond to a sign-out, to the provider's callback, or to an unauthorised request.

        Args:
            request: The request.
            allow_list: The current value of `sign_in.allow`.
        """
        path, cookie = request.scope["path"], request.cookies.get(_SESSION_COOKIE)
        viewer = self.get_viewer(request)
        if path == SIGN_OUT_PATH:
            notice = build_notice(
                200, "You are signed out", "You can close this tab.", ("Sign in", "/")
            )
            return self._replace_session(request, notice, _SIGNED_OUT)
        if viewer and path != CALLBACK_PATH:
            return _build_refusal(viewer, viewer.email, SIGN_OUT_PATH)
        has_expired = cookie not in (None, _SIGNED_OUT)
        if "text/html" not in request.headers.get("accept", ""):
            text = f"{_EXPIRED_HEADING}. " if has_expired else ""
            return PlainTextResponse(f"{text}Reload the page to sign in.", 401)
        try:
            if path == CALLBACK_PATH:
                return await self._complete_sign_in(request, allow_list)
            if has_expired:
                return self._report_expiry(request)
            return await self._start_sign_in(request, choose_account=cookie == _SIGNED_OUT)
        except Exception as error:  # Fail closed: any error denies access.
            logger.warning("A sign-in failed: %r", error)
            text = "The identity provider refused it or was unreachable. The log has the cause."
            notice = build_notice(403, "The sign-in failed", text, ("Try again", "/"))
            return notice if viewer else self._replace_session(request, notice, _SIGNED_OUT)

    def _report_expiry(self, request: Request) -> Response:
        text = f"A session lasts {SESSION_SECONDS // 3600} hours, or until the server restarts."
        link = ("Sign in again", self._get_public_url(request))
        response = build_notice(401, _EXPIRED_HEADING, text, link)
        self._set_cookie(response, _SESSION_COOKIE, "", max_age=0)
        return response

    async def _start_sign_in(self, request: Request, *, choose_account: bool) -> Response:
        pending = PendingSignIn(self._get_public_url(request))
        url = await self._client.start_sign_in(request, pending, choose_account=choose_account)
        response = build_redirect(str(url))
        name = _PENDING_COOKIE_PREFIX + get_state(url)
        self._set_cookie(
            response, name, pending.browser_token, _PENDING_COOKIE_SECONDS, path=CALLBACK_PATH
        )
        return response

    async def _complete_sign_in(self, request: Request, allow_list: list[str]) -> Response:
        state = get_state(request.url)
        cookie_name = _PENDING_COOKIE_PREFIX + state
        pending = self._client.pop_pending(state, request.cookies.get(cookie_name, ""))
        if pending is None:
            text = "It was already used, took over an hour, or was started in another browser."
            return build_notice(403, "This sign-in is no longer valid", text, ("Try again", "/"))
        claims = await self._client.fetch_claims(request, pending)
        viewer = identify_viewer(claims, self._settings)
        if viewer.is_listed(allow_list):
            response = build_redirect(pending.return_url)
            self._start_session(request, response, viewer)
        else:
            address = str(claims.get("email") or "")
            logger.warning("The sign-in of %r was refused.", address)
            response = _build_refusal(viewer, address, pending.return_url)
            self._replace_session(request, response, _SIGNED_OUT)
        self._set_cookie(response, cookie_name, "", max_age=0, path=CALLBACK_PATH)
        return response

    def _start_session(self, request: Request, response: Response, viewer: Viewer) -> None:
        """Store a session, and delete expired ones. Another tab's session for `viewer` is kept."""
        now = time.time()
        is_signed_in = self.get_viewer(request) == viewer
        session_id = request.cookies[_SESSION_COOKIE] if is_signed_in else secrets.token_urlsafe()
        self._replace_session(request, response, session_id)
        unexpired = {key: value for key, value in self._sessions.items() if value.expiry_time > now}
        self._sessions = unexpired | {session_id: _Session(viewer, now + SESSION_SECONDS)}

    def _replace_session(self, request: Request, response: Response, cookie: str) -> Response:
        """End the request's session unless `cookie` names it, and set the session cookie."""
        previous = request.cookies.get(_SESSION_COOKIE, "")
        if previous != cookie:
            self._sessions.pop(previous, None)
        self._set_cookie(response, _SESSION_COOKIE, cookie, _SESSION_COOKIE_SECONDS)
        return response

    def _set_cookie(
        self, response: Response, name: str, value: str, max_age: int, path: str = "/"
    ) -> None:
        is_https = self._origin.startswith("https:")
        response.set_cookie(name, value, max_age, path=path, secure=is_https, httponly=True)

    def _get_public_url(self, request: Request) -> str:
        """Return the requested URL on the dashboard's own origin, whatever the `Host` header."""
        path = quote(request.scope["path"].lstrip("/"))
        query = request.scope["query_string"].decode("latin-1")
        return f"{self._origin}/{path}?{query}".removesuffix("?")


def _build_refusal(viewer: Viewer, address: str, other_account_url: str) -> Response:
    """Return the page that names a refused `address`, with the reason."""
    if not address:
        text = "The identity provider gave no email address for this account."
    elif not viewer.email:
        text = f"The identity provider has not verified the address {address}."
    elif not viewer.is_domain_member:
        text = (
            f"{address} is a personal Google account, so a listed domain does not admit it. Use "
            "your organisation's account, or ask the dashboard's owner to add this address."
        )
    else:
        text = f"{address} is not on this dashboard's list of users. Ask its owner to add you."
    link = ("Use another account", other_account_url)
    return build_notice(403, "You have no access", text, link)
