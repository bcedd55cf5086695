"""Parse a YAML file into a validated model, with errors that give the line and the remedy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from warehouse.common.errors import InterlociError
from warehouse.common.validation_messages import (
    KeyPath,
    find_closest_name,
    format_validation_errors,
)

MAX_FILE_BYTES = 1 << 20
MAX_VALUE_COUNT = 200_000  # YAML aliases can expand a small file to a very large document.
MAX_NESTING_DEPTH = 20


class ConfigModel(BaseModel):
    """An immutable mapping in a study file or in `interloci.yaml`. Undeclared keys are errors."""

    # Validators are built on first use, since a command needs few of the many models.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


ModelT = TypeVar("ModelT", bound=ConfigModel)


class _StructureError(Exception):
    """Valid YAML that is not acceptable as settings. The text starts with the line number."""

    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {problem}")


def load_yaml(path: Path, model: type[ModelT], *, label: str) -> ModelT:
    """Parse a YAML file and validate it against a model.

    Scalars are parsed as strings and converted by `model`, so `no` and `007` remain strings in a
    string field.

    Args:
        path: The YAML file. An empty file is an empty mapping.
        model: The model of the top-level mapping.
        label: The file's name in error messages.

    Raises:
        InterlociError: If the file is unreadable, too large, not YAML, or invalid for `model`.
    """
    line_numbers: dict[KeyPath, int] = {}
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InterlociError(f"{label} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        return model.model_validate(_convert_node(root, (), line_numbers) if root else {})
    except OSError as error:
        raise InterlociError(f"{label} cannot be read: {error.strerror}.") from None
    except _StructureError as error:
        raise InterlociError(f"{label}, {error}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InterlociError(f"{label}{line}: not valid YAML. {_explain_syntax(error)}") from None
    except (yaml.YAMLError, RecursionError):
        raise InterlociError(f"{label} is not plain YAML text. Save it as UTF-8.") from None
    except ValidationError as error:
        messages = format_validation_errors(error, model, label, line_numbers)
        raise InterlociError("\n".join(messages)) from None


def suggest_closest_name(name: str, known_names: Sequence[str]) -> str:
    """Suggest a correction for a mistyped name, ignoring case.

    Args:
        name: The name that was not recognised.
        known_names: The valid names.

    Returns:
        A sentence with a leading space, to append to a message; or "" if no name is similar.
    """
    closest_name = find_closest_name(name, known_names)
    return f" Did you mean `{closest_name}`?" if closest_name else ""


def _explain_syntax(error: yaml.MarkedYAMLError) -> str:
    """Return the remedy for a syntax error, without the parser's own terms."""
    problem, context = error.problem or "", error.context or ""
    start = f" on line {error.context_mark.line + 1}" if error.context_mark else ""
    if "'\\t'" in problem:
        return "Indent with spaces, not tabs."
    if "escape" in problem:
        return "Put single quotes around text that has a backslash."
    if "quoted scalar" in context:
        return f"Close the quotation mark{start}."
    if "cannot start any token" in problem or "alias" in problem + context:
        return "Put quotes around text that starts with @, *, % or `."
    if "flow" in context:
        return f"Close the bracket{start}, and put quotes around text in it that has punctuation."
    if "single document" in context:
        return "Remove the line `---`, which starts a second document."
    return "Check the indentation, and put quotes around text that contains punctuation."


def _convert_node(node: yaml.Node, key_path: KeyPath, line_numbers: dict[KeyPath, int]) -> Any:
    """Convert a YAML node to dicts, lists, strings and None, and fill in `line_numbers`."""
    line_numbers.setdefault(key_path, node.start_mark.line + 1)
    if len(key_path) > MAX_NESTING_DEPTH or len(line_numbers) > MAX_VALUE_COUNT:
        raise _StructureError(
            node,
            f"the file is too large or too deep. It may have {MAX_VALUE_COUNT:,} values, in "
            f"{MAX_NESTING_DEPTH} levels.",
        )
    if isinstance(node, yaml.SequenceNode):
        return [
            _convert_node(item, (*key_path, index), line_numbers)
            for index, item in enumerate(node.value)
        ]
    if isinstance(node, yaml.ScalarNode):
        is_null = not node.style and node.value in ("", "~", "null")
        return None if is_null else node.value
    mapping = {}
    for key_node, value_node in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            raise _StructureError(
                key_node, "each key must be a word. Put quotes around text that has { or [."
            )
        if key_node.value in mapping:
            raise _StructureError(
                key_node, f"the key `{key_node.value}` must appear once. Merge or remove one."
            )
        value_path = (*key_path, key_node.value)
        line_numbers[value_path] = key_node.start_mark.line + 1
        mapping[key_node.value] = _convert_node(value_node, value_path, line_numbers)
    return mapping
