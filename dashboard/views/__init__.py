"""One package per method, named by its study key, and one per cross-study page.

Each package's `__init__.py` defines `VIEW`, a `dashboard.core.specs.ViewSpec`, and imports none of
the package's modules. `dashboard.core.registry` discovers the packages. No view imports another.
"""
