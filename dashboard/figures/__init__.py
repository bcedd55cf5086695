"""Plotly figures that several views draw. Streamlit's theme sets fonts, grids and background."""
