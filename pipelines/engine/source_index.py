"""Index a module's top-level definitions by what they do, ignoring comments and layout."""

import ast
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.util import cache_from_source
from pathlib import Path

import yaml

from warehouse.common.files import write_atomically

MODULE_BODY = "<module>"  # the key of the top-level statements that define no name
_INDEXER_SOURCE = Path(__file__).read_bytes()  # a change to this module invalidates its caches


@dataclass
class SourceIndex:
    """The top-level names of one module.

    Attributes:
        digests: By defined name, a digest of the syntax tree of its definition.
        references: By defined name, the dotted names that its definition reads.
        imports: By imported name, the absolute dotted names that it is bound to. Imports inside
            functions are included, so one name can have several.
    """

    digests: dict[str, str] = field(default_factory=dict)
    references: dict[str, list[str]] = field(default_factory=dict)
    imports: dict[str, list[str]] = field(default_factory=dict)


def load_source_index(path: Path, *, is_schema: bool) -> SourceIndex:
    """Return a source file's index, from a cache beside its bytecode if that is current.

    Parsing every module takes longer than a refresh that has nothing to do, hence the cache.

    Args:
        path: A Python file. A YAML file with the same stem counts as part of its body.
        is_schema: Whether it declares tables, whose column comments are documentation.
    """
    source, data_path = path.read_bytes(), path.with_suffix(".yaml")
    data = data_path.read_bytes() if data_path.is_file() else b""
    content_hash = hashlib.sha256(_INDEXER_SOURCE + source + data).hexdigest()
    cache_path = Path(cache_from_source(str(path))).with_suffix(".index.json")
    with suppress(OSError, ValueError, KeyError):
        return SourceIndex(**json.loads(cache_path.read_bytes())[content_hash])
    index = _build_index(source, data, is_schema=is_schema)
    with suppress(OSError):  # the installation can be read-only
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cache_path, json.dumps({content_hash: asdict(index)}).encode())
    return index


def _build_index(source: bytes, data: bytes, *, is_schema: bool) -> SourceIndex:
    tree, index = ast.parse(source), SourceIndex()
    for node in ast.walk(tree):
        _remove_documentation(node, is_schema=is_schema)
        for name, target in _iter_imports(node):
            index.imports.setdefault(name, []).append(target)
    if data:
        index.digests[MODULE_BODY] = _hash_text(repr(yaml.safe_load(data)))
        index.references[MODULE_BODY] = []
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        syntax, references = ast.dump(statement), sorted(set(_iter_references(statement)))
        for name in _get_defined_names(statement):
            index.digests[name] = _hash_text(index.digests.get(name, "") + syntax)
            index.references.setdefault(name, []).extend(references)
    return index


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _remove_documentation(node: ast.AST, *, is_schema: bool) -> None:
    """Delete a node's docstrings and, in a schema module, the comment of a column."""
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        node.body = [
            statement
            for statement in node.body
            if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        ]
    if is_schema and isinstance(node, ast.ClassDef):
        for statement in node.body:
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.value, ast.Call):
                del statement.value.args[:1]


def _iter_imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that an import statement binds, with its absolute dotted target."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
    elif isinstance(node, ast.Import):
        for alias in node.names:
            package = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (package, package)


def _get_defined_names(statement: ast.stmt) -> list[str]:
    """Return the names that a top-level statement binds, or else `MODULE_BODY`."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        return [statement.name]
    stored = [
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    if stored and isinstance(statement, ast.Assign | ast.AnnAssign):
        return stored
    return [MODULE_BODY, *stored]


def _iter_references(node: ast.AST) -> Iterator[str]:
    """Yield the dotted names that a node reads, such as `np.linalg.qr`."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield ".".join([node.id, *attributes])
    else:
        for child in ast.iter_child_nodes(node):
            yield from _iter_references(child)
