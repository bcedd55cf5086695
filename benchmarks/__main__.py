"""Regenerate the results in docs/benchmarks.md.

`python -m benchmarks [PREFIX ...]` finds each block between `<!-- run: MODULE ARGUMENTS -->` and
`<!-- end -->`, and replaces its contents with the output of that benchmark module. With prefixes,
only the commands that start with one of them run.
"""

import platform
import re
import subprocess
import sys
from pathlib import Path

from compute.core.chunks import count_available_cores

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGE_PATH = REPOSITORY_ROOT / "docs/benchmarks.md"
_BLOCK_PATTERN = re.compile(
    r"<!-- run: (?P<command>.+?) -->\n(?P<contents>.*?)<!-- end -->", re.DOTALL
)


def _describe_processor() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    model_match = re.search(r"model name\s*: (.*)", cpu_info)
    model = model_match[1] if model_match else platform.machine()
    labels = {"avx512": " with AVX-512", "avx2": " with AVX2"}
    extensions = next((label for flag, label in labels.items() if flag in cpu_info), "")
    return f"{count_available_cores()} cores of {model}{extensions}"


def _run_benchmark(command: str) -> str:
    module, *arguments = command.split()
    command_line = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    return subprocess.check_output(command_line, cwd=REPOSITORY_ROOT, text=True).strip()


def _replace_block(page: str, command: str, contents: str) -> str:
    block = next(match for match in _BLOCK_PATTERN.finditer(page) if match["command"] == command)
    start, end = block.span("contents")
    return f"{page[:start]}\n{contents}\n\n{page[end:]}"


def main(prefixes: list[str]) -> None:
    """Run benchmarks, and update the page after each one.

    Args:
        prefixes: Only commands that start with one of these run. If empty, every command runs.
    """
    commands = [match["command"] for match in _BLOCK_PATTERN.finditer(PAGE_PATH.read_text())]
    for command in commands:
        if prefixes and not command.startswith(tuple(prefixes)):
            continue
        print(f"Running {command}.", flush=True)
        contents = f"{_run_benchmark(command)}\n\nOn {_describe_processor()}."
        PAGE_PATH.write_text(_replace_block(PAGE_PATH.read_text(), command, contents))


if __name__ == "__main__":
    main(sys.argv[1:])
