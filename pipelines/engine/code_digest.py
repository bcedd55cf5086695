"""Digest the code that decides an analysis's results.

The digest covers every top-level definition that is reachable by name from some entry points.
Comments, docstrings, layout, and definitions that nothing reaches do not affect it.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipelines.engine.source_index import MODULE_BODY, SourceIndex, load_source_index

SOURCE_ROOT = Path(__file__).parents[2]
PACKAGES = ("compute", "warehouse", "pipelines")
# These decide where and when results are stored, or how failures read, and never their values.
# Every other module of `PACKAGES` counts, wherever it is moved to.
INFRASTRUCTURE = (
    "pipelines.engine",
    "warehouse.common.errors",
    "warehouse.common.files",
    "warehouse.common.locks",
    "warehouse.storage.checkpoints",
    "warehouse.storage.manifest",
    "warehouse.workspace",
)

Definition = tuple[str, str]  # a module, and a top-level name in it


def compute_digest(value: object) -> str:
    """Return the SHA-256 of a JSON-serialisable `value`, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def compute_code_digest(entry_points: Iterable[Callable[..., Any]]) -> str:
    """Return a short digest of some functions or classes, and of all the code that they use.

    Args:
        entry_points: Top-level functions or classes. A lambda stands for its whole module.
    """
    return _digest_reachable_code(_get_dotted_names(entry_points))


def find_covered_definitions(entry_points: Iterable[Callable[..., Any]]) -> set[Definition]:
    """Return the definitions that `compute_code_digest` covers for the same `entry_points`."""
    return set(_collect_digests(_get_dotted_names(entry_points)))


def is_infrastructure(module: str) -> bool:
    """Return whether the dotted name `module` lies in `INFRASTRUCTURE`."""
    return any(f"{module}.".startswith(f"{prefix}.") for prefix in INFRASTRUCTURE)


def _get_dotted_names(entry_points: Iterable[Callable[..., Any]]) -> frozenset[str]:
    return frozenset(
        f"{code.__module__}.{code.__qualname__}".partition(".<lambda>")[0] for code in entry_points
    )


@cache
def _digest_reachable_code(dotted_names: frozenset[str]) -> str:
    return compute_digest(sorted(_collect_digests(dotted_names).items()))[:12]


def _collect_digests(dotted_names: frozenset[str]) -> dict[Definition, str]:
    digests: dict[Definition, str] = {}
    pending = [definition for name in dotted_names for definition in _resolve_absolute(name)]
    while pending:
        definition = pending.pop()
        if definition not in digests:
            digests[definition], dependencies = _describe_definition(definition)
            pending += dependencies
    return digests


@cache
def _describe_definition(definition: Definition) -> tuple[str, list[Definition]]:
    """Return a definition's digest and the definitions that it uses directly."""
    module, name = definition
    index = _get_index(module)
    assert index is not None
    references = [*index.references[name], MODULE_BODY]
    dependencies = [used for dotted in references for used in _resolve_local(module, dotted)]
    # The same syntax means something else once a name is imported from elsewhere.
    heads = {dotted.partition(".")[0] for dotted in references}
    bindings = {head: sorted(set(index.imports[head])) for head in heads & index.imports.keys()}
    return compute_digest([index.digests[name], bindings]), dependencies


def _resolve_local(module: str, dotted: str) -> Iterator[Definition]:
    """Yield what a dotted name refers to inside `module`, following imports and re-exports."""
    index = _get_index(module)
    assert index is not None
    head, dot, attributes = dotted.partition(".")
    if head in index.digests:
        yield module, head
    for target in index.imports.get(head, ()):
        yield from _resolve_absolute(target + dot + attributes)


@cache
def _resolve_absolute(dotted: str) -> tuple[Definition, ...]:
    """Return what an absolute dotted name refers to. A bare module is all of its definitions."""
    module, *attributes = dotted.split(".")
    if module not in PACKAGES:
        return ()
    # Where a package re-exports a function under its submodule's name, this finds the submodule,
    # which includes the function.
    while attributes and _get_index(f"{module}.{attributes[0]}") is not None:
        module = f"{module}.{attributes.pop(0)}"
    index = _get_index(module)
    if index is None or is_infrastructure(module):
        return ()
    names = [".".join(attributes)] if attributes else [*index.digests, *index.imports]
    return tuple(definition for name in names for definition in _resolve_local(module, name))


@cache
def _list_submodules(package: str) -> frozenset[str]:
    """Return the stems of the files in a package, or none if `package` is a plain module."""
    directory = SOURCE_ROOT.joinpath(*package.split("."))
    return (
        frozenset(path.stem for path in directory.iterdir()) if directory.is_dir() else frozenset()
    )


@cache
def _get_index(module: str) -> SourceIndex | None:
    package, _, name = module.rpartition(".")
    if name not in _list_submodules(package):
        return None
    base = SOURCE_ROOT.joinpath(*module.split("."))
    for path in (base.with_suffix(".py"), base / "__init__.py"):
        if path.is_file():
            return load_source_index(path, is_schema=module.startswith("warehouse.schema"))
    return SourceIndex() if base.is_dir() else None  # a package need not have an `__init__`
