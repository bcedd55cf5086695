"""Pass the viewer's identity from the authentication middleware to the Streamlit script.

The middleware sets a header on each WebSocket, which `server.trustedUserHeaders` maps to `st.user`.
Streamlit resumes a session only for a connection whose header is unchanged.
"""

import hashlib
import json
from dataclasses import asdict

import streamlit as st

from dashboard.core.advice import remove_advice
from warehouse.workspace.layout import Workspace
from warehouse.workspace.viewers import Viewer

VIEWER_HEADER = b"x-interloci-viewer"


def encode_viewer(viewer: Viewer, hidden_studies: frozenset[str]) -> bytes:
    """Return the value of `VIEWER_HEADER`.

    Args:
        viewer: The authenticated user.
        hidden_studies: The studies that they may not see. Their digest is included, so that a
            session's stored results cannot be resumed after the viewer's access has changed.
    """
    digest = hashlib.sha256(json.dumps(sorted(hidden_studies)).encode()).hexdigest()
    return json.dumps({"viewer": asdict(viewer), "hidden_studies": digest}).encode()


def is_owner() -> bool:
    """Return whether the viewer is at the workspace's own computer, and so can edit its studies."""
    return get_viewer(Workspace.open_from_environment()).is_local


def adapt_message(message: str) -> str:
    """Return `message` for the viewer: only the owner gets its advice on study files."""
    statement = remove_advice(message)
    return message if statement == message or is_owner() else statement


def get_viewer(workspace: Workspace) -> Viewer:
    """Return the user of the current session.

    Args:
        workspace: The workspace being served. If the script runs without the middleware, the user
            is anonymous unless the workspace's dashboard is local.
    """
    header = st.user.get("viewer")
    if isinstance(header, str):
        return Viewer(**json.loads(header)["viewer"])
    return Viewer(is_local=workspace.settings.dashboard.is_local)
