"""Results outside the dashboard: the HTML report, image files and the summary of findings.

This package imports no Streamlit, so the command line and the Python API use it too. It draws with
the pages' own figure functions, which each view registers in its module `report`.
"""
