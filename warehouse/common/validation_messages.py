"""Messages for invalid settings, in the terms of the YAML file and not of the validator."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from rapidfuzz.distance import OSA

KeyPath = tuple[str | int, ...]  # The mapping keys and list indices that lead to a value.

_MIN_SIMILARITY = 0.75
_MIN_ABBREVIATION_LENGTH = 4
_MAX_LISTED_KEYS = 20
# By pydantic's error type, what the value should be. Placeholders are the error's context.
_EXPECTATIONS = {
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "`true` or `false`"),
    **dict.fromkeys(("list_type", "tuple_type", "set_type"), "a list, such as `[a, b]`"),
    **dict.fromkeys(("model_type", "dict_type"), "`key: value` pairs"),
    "string_type": "one piece of text",
    "string_too_short": "text that is not empty",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "greater_than": "a value greater than {gt}",
    "greater_than_equal": "a value of at least {ge}",
    "less_than": "a value less than {lt}",
    "less_than_equal": "a value of at most {le}",
    "too_short": "at least {min_length} item(s)",
    "too_long": "at most {max_length} item(s)",
}


def find_closest_name(name: str, known_names: Sequence[str]) -> str | None:
    """Return the known name that a name is a misspelling or abbreviation of, ignoring case.

    Args:
        name: The name that was not recognised.
        known_names: The valid names.
    """
    names = {known_name.casefold(): known_name for known_name in known_names}
    text = name.casefold()
    matches = get_close_matches(text, names, n=1, cutoff=_MIN_SIMILARITY)
    if not matches and len(text) > 2:
        matches = [known for known in names if OSA.distance(text, known, score_cutoff=1) <= 1]
    if not matches and len(text) >= _MIN_ABBREVIATION_LENGTH:
        matches = [known for known in names if known.startswith(text) or known.endswith(text)]
    return names[matches[0]] if matches else None


def format_validation_errors(
    error: ValidationError, model: type[BaseModel], label: str, line_numbers: dict[KeyPath, int]
) -> list[str]:
    """Return one message for each invalid key, with its line.

    Args:
        error: The result of validating a file against `model`.
        model: The model of the top-level mapping.
        label: The file's name in the messages.
        line_numbers: The line of every key and list item in the file.
    """
    details_by_path: dict[KeyPath, list[ErrorDetails]] = defaultdict(list)
    for details in error.errors():
        details_by_path[_find_file_path(details["loc"], line_numbers)].append(details)
    messages = []
    for path, all_details in details_by_path.items():
        location = f"{label}, line {line_numbers[path]}" if path else label
        dotted_key = ".".join(key for key in path if isinstance(key, str))
        problems = [
            problem
            for details in all_details
            if (problem := _describe_problem(details, model, dotted_key))
        ]
        # The alternatives of a union each report a failure. A deeper one is the relevant one.
        if not problems and not any(_is_below(other, path) for other in details_by_path):
            problems = [_describe_expectations(all_details, dotted_key)]
        messages += [f"{location}: {problem}" for problem in problems]
    return list(dict.fromkeys(messages))


def _find_file_path(location: KeyPath, line_numbers: dict[KeyPath, int]) -> KeyPath:
    """Return an error's location without the parts that are not in the file, such as type names."""
    path: KeyPath = ()
    for key in location:
        if (*path, key) in line_numbers:
            path = (*path, key)
    return path


def _is_below(path: KeyPath, ancestor: KeyPath) -> bool:
    return len(path) > len(ancestor) and path[: len(ancestor)] == ancestor


def _describe_problem(details: ErrorDetails, model: type[BaseModel], dotted_key: str) -> str | None:
    """Describe an error, or return None for one that only says what type was expected."""
    subject, last_key = f"`{dotted_key}`" if dotted_key else "the file", details["loc"][-1:]
    if details["type"] == "extra_forbidden":
        return f"unknown key `{dotted_key}`.{_suggest_key(model, dotted_key, str(last_key[0]))}"
    if details["type"] == "missing":
        if isinstance(last_key[0], int):
            return f"{subject} has too few items."
        return f"{subject} needs the key `{last_key[0]}`."
    if details["type"] == "value_error":  # The text comes from one of the model's own validators.
        message = str(details["ctx"]["error"]).rstrip(".")
        return f"{subject}: {message}." if dotted_key else f"{message}."
    if last_key == ("[key]",):
        return f"unknown key `{dotted_key}`. It should be {_format_expectation(details)}."
    return None


def _describe_expectations(all_details: list[ErrorDetails], dotted_key: str) -> str:
    subject = f"`{dotted_key}`" if dotted_key else "the file"
    expectations = " or ".join(dict.fromkeys(map(_format_expectation, all_details)))
    if all_details[0]["input"] is None:
        return f"{subject} has no value. Give it {expectations}, or remove it."
    return f"{subject} should hold {expectations}."


def _format_expectation(details: ErrorDetails) -> str:
    context = {
        name: f"{value:g}" if isinstance(value, float) else str(value).replace("'", "`")
        for name, value in details.get("ctx", {}).items()
    }
    text = _EXPECTATIONS.get(details["type"], "a value of the documented form").format(**context)
    return text.replace(" 1 item(s)", " 1 item").replace("(s)", "s")


def _suggest_key(model: type[BaseModel], dotted_key: str, key: str) -> str:
    """Return a sentence that gives a similar key, the section that has `key`, or the valid keys."""
    section = [model]
    for name in dotted_key.removesuffix(key).split(".")[:-1]:
        fields = [item.model_fields[name] for item in section if name in item.model_fields]
        section = [item for field in fields for item in _iter_models(field.annotation)] or section
    valid_keys = list(dict.fromkeys(name for item in section for name in item.model_fields))
    if closest_key := find_closest_name(key, valid_keys):
        return f" The nearest known key is `{closest_key}`."
    if key in model.model_fields:
        return " It belongs at the top level, without indentation."
    owners = [
        f"`{name}`"
        for parent in section
        for name, field in parent.model_fields.items()
        if any(key in item.model_fields for item in _iter_models(field.annotation))
    ]
    if owners:
        return f" It belongs under {' or '.join(owners)}."
    if len(valid_keys) > _MAX_LISTED_KEYS or not valid_keys:
        return ""
    return f" The keys here are {', '.join(valid_keys)}."


def _iter_models(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield the models in a type annotation, such as `list[X] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _iter_models(argument)
