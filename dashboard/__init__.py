"""The Streamlit dashboard. It reads the warehouse and computes no statistics.

Each layer imports only those below it:

- `shell`: the application frame, the sidebar menu and authentication.
- `views`: one package per method or cross-study page, discovered at run time.
- `components`: page elements that several views render.
- `figures`: Plotly figures that several views draw.
- `core`: view registration, queries, navigation and formatting.
"""
