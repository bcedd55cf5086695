"""The ASGI application: the Streamlit script behind the authentication middleware."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from plotly.subplots import make_subplots
from starlette.middleware import Middleware

from dashboard.core.registry import get_pages
from dashboard.figures.style import apply_layout
from dashboard.shell.authentication import AuthenticationMiddleware
from warehouse.workspace.layout import Workspace


@asynccontextmanager
async def preload_server_code(_app: object) -> AsyncIterator[None]:
    """Import every page, and Plotly's lazily loaded classes, before the server accepts requests."""
    for page in get_pages().values():
        pkgutil.resolve_name(page.renderer)
    apply_layout(make_subplots(2).add_scatter(x=[0], y=[0]).add_bar().add_hline(0)).to_json()
    yield


app = st.App(
    "app.py",
    lifespan=preload_server_code,
    middleware=[Middleware(AuthenticationMiddleware, workspace=Workspace.open_from_environment())],
)
