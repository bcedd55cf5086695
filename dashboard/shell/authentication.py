"""The middleware in front of the whole server, which decides who a request is from.

Streamlit's built-in sign-in guards only scripts, so it would serve a download to anyone who has
its URL. This middleware serves no page, WebSocket or file until it has checked the allow-list.
"""

from contextlib import suppress
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.AuthRedirect_pb2 import AuthRedirect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dashboard.core.viewer import VIEWER_HEADER, encode_viewer
from dashboard.shell.media import MEDIA_PREFIX, MediaAccess
from dashboard.shell.notices import build_notice
from dashboard.shell.sign_in import CALLBACK_PATH, SIGN_OUT_PATH, SignInHandler
from warehouse.access.policy import find_hidden_studies
from warehouse.common.errors import InterlociError
from warehouse.common.files import logger
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import SETTINGS_FILE, Workspace
from warehouse.workspace.viewers import Viewer

_POLICY_VIOLATION_CLOSE_CODE = 1008
# A redirect to the empty URL makes the browser reload the page, which then explains the change.
_RELOAD_MESSAGE = ForwardMsg(auth_redirect=AuthRedirect(url="")).SerializeToString()


class _Access(NamedTuple):
    viewer: Viewer
    hidden_studies: frozenset[str]


class AuthenticationMiddleware:
    """ASGI middleware that passes on only the requests of authorised users.

    It reads the settings from disk for each decision, so removing a user takes effect at once.

    Args:
        app: The application to protect.
        workspace: The workspace whose `dashboard` settings decide who has access.
    """

    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app = app
        self._startup_workspace = workspace
        self._media = MediaAccess()
        self._logged_problem: str | None = None
        settings = workspace.settings.dashboard
        self._sign_in = settings.sign_in and SignInHandler(settings.sign_in, settings.url or "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection.

        Args:
            scope: The connection scope.
            receive: The ASGI receive channel.
            send: The ASGI send channel.
        """
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._handle_websocket(scope, receive, send)
        else:
            await self._handle_request(Request(scope, receive), send)

    async def _handle_request(self, request: Request, send: Send) -> None:
        path, workspace = request.scope["path"], self._open_workspace()
        viewer = workspace and self._find_admitted_viewer(request, workspace)
        is_sign_in_step = self._sign_in and path in (CALLBACK_PATH, SIGN_OUT_PATH)
        if viewer is None or is_sign_in_step:
            response = await self._build_response(request, workspace)
            await response(request.scope, request.receive, send)
        elif MEDIA_PREFIX in path:
            await self._serve_media(request, send)
        else:
            await self._app(_set_viewer_header(request.scope, None), request.receive, send)

    async def _serve_media(self, request: Request, send: Send) -> None:
        async def send_uncacheable(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "private, no-store"
            await send(message)

        access = await run_in_threadpool(self._find_access, request)
        if access and self._media.is_allowed(request.scope["path"], access.hidden_studies):
            await self._app(request.scope, request.receive, send_uncacheable)
        else:
            text = "Download it from its page, with your own account."
            notice = build_notice(403, "You have no access to this file", text)
            await notice(request.scope, request.receive, send)

    async def _handle_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a WebSocket for as long as its viewer's access is what it was at the handshake."""
        connection = HTTPConnection(scope)
        access = await run_in_threadpool(self._find_access, connection)
        if access is None:
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION_CLOSE_CODE})
            return

        async def receive_if_unchanged() -> Message:
            message = await receive()
            if message["type"] != "websocket.receive":
                return message
            if await run_in_threadpool(self._find_access, connection) == access:
                return message
            with suppress(OSError):  # The browser has already disconnected.
                await send({"type": "websocket.send", "bytes": _RELOAD_MESSAGE})
            return {"type": "websocket.disconnect", "code": _POLICY_VIOLATION_CLOSE_CODE}

        async def record_and_send(message: Message) -> None:
            self._media.record_message(message.get("bytes") or b"", access.hidden_studies)
            await send(message)

        scope = _set_viewer_header(scope, encode_viewer(*access))
        await self._app(scope, receive_if_unchanged, record_and_send)

    def _open_workspace(self) -> Workspace | None:
        """Return the workspace with its current settings, or None if they admit nobody."""
        startup = self._startup_workspace
        try:
            workspace = Workspace.open(startup.root)
        except (InterlociError, OSError) as error:
            if startup.settings.dashboard.is_local:
                return startup
            self._log_problem(str(error))
            return None
        settings = workspace.settings.dashboard
        if settings.sign_in and not self._sign_in:
            self._log_problem(f"{SETTINGS_FILE} has gained `sign_in`. Restart the dashboard.")
        elif settings.sign_in or settings.public or startup.settings.dashboard.is_local:
            self._logged_problem = None
            return workspace
        else:
            self._log_problem(f"{SETTINGS_FILE} has neither `sign_in` nor `public: true`.")
        return None

    def _log_problem(self, problem: str) -> None:
        if problem != self._logged_problem:  # Every request repeats it.
            logger.error("The dashboard refuses every user until this is fixed: %s", problem)
        self._logged_problem = problem

    def _find_admitted_viewer(
        self, connection: HTTPConnection, workspace: Workspace
    ) -> Viewer | None:
        settings = workspace.settings.dashboard
        if settings.sign_in:
            viewer = self._sign_in.get_viewer(connection) if self._sign_in else None
            return viewer if viewer and viewer.is_listed(settings.sign_in.allow) else None
        return Viewer(is_local=not settings.public)

    def _find_access(self, connection: HTTPConnection) -> _Access | None:
        """Return who a connection is from and what is hidden from them, or None to refuse it."""
        workspace = self._open_workspace()
        viewer = self._find_admitted_viewer(connection, workspace) if workspace else None
        if workspace is None or viewer is None:
            return None
        if viewer.is_local:
            return _Access(viewer, frozenset())
        try:
            manifest = read_published_manifest(workspace)
        except (InterlociError, OSError) as error:
            logger.error("The dashboard cannot read the published results: %s", error)
            return None
        return _Access(viewer, find_hidden_studies(workspace, manifest, viewer))

    async def _build_response(self, request: Request, workspace: Workspace | None) -> Response:
        """Respond to a step of the sign-in, or to a request that is not admitted."""
        settings = workspace and workspace.settings.dashboard.sign_in
        if self._sign_in and (settings or request.scope["path"] == SIGN_OUT_PATH):
            return await self._sign_in.build_response(request, settings.allow if settings else [])
        text = "Its settings are unreadable or incomplete. Tell its owner; the log has the cause."
        return build_notice(403, "The dashboard is unavailable", text)


def _set_viewer_header(scope: Scope, value: bytes | None) -> Scope:
    """Return a copy of `scope` in which only the server can have set `VIEWER_HEADER`."""
    headers = [header for header in scope["headers"] if header[0].lower() != VIEWER_HEADER]
    return {**scope, "headers": [*headers, (VIEWER_HEADER, value)] if value else headers}
