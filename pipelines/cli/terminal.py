"""Print text that may come from users' files as plain text, never as markup or control codes."""

import re

from rich.console import Console
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED_WIDTH = 100_000
_MESSAGE_INDENT = " " * 14


def format_text(value: object, style: str = "") -> Text:
    """Return `value` as literal text in a Rich `style`, with control characters replaced."""
    return Text(_CONTROL_CHARACTERS.sub("?", str(value)), style)


def open_console() -> Console:
    """Return a console on standard output. Lines sent to a pipe or a log are not wrapped."""
    console = Console()
    return console if console.is_terminal or console.is_jupyter else Console(width=_UNWRAPPED_WIDTH)


def format_step_line(step: str, message: object, style: str = "") -> Text:
    """Return an indented line with the name of a `step`, and its `message` in a Rich `style`."""
    indented = str(message).replace("\n", "\n" + _MESSAGE_INDENT)
    return Text.assemble(format_text(f"  {step:<11} "), format_text(indented, style))
