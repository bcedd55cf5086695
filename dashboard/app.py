"""The script that Streamlit reruns on every page load and widget change."""

from dashboard.shell.application import render_application

render_application()
