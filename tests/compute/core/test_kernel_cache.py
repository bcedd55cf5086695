"""Tests of the on-disk kernel cache, each run of which is a new Python process."""

import os
import subprocess
import sys
from pathlib import Path

import compute

SOURCES = {
    "__init__.py": "",
    "constants.py": "OFFSET = 1\nFACTOR = 1\n",
    "helpers.py": """
from numba import types
from numba.extending import intrinsic

from compute.core.compiled import kernel
from example import constants


@intrinsic
def combine(typing_context, left, right):
    def generate_code(context, builder, signature, arguments):
        return builder.add(*arguments)

    return types.int64(types.int64, types.int64), generate_code


@kernel
def scale(value):
    return 10 * value * constants.FACTOR
""",
    "main.py": """
from compute.core.compiled import kernel
from example.constants import OFFSET
from example.helpers import combine, scale


@kernel
def transform(value):
    return combine(scale(value), OFFSET)
""",
}
SCRIPT = """
from example.main import transform

print(transform(2), sum(transform.stats.cache_hits.values()))
"""


def run_kernel(directory):
    """Return the kernel's result in a new process, and whether it was loaded from the cache."""
    repository_root = Path(compute.__file__).parent.parent
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(directory), str(repository_root)]),
        "PYTHONHASHSEED": "random",
        "NUMBA_CACHE_DIR": str(directory / "cache"),
    }
    # -B, because Python's bytecode cache misses a same-size edit within one second.
    command = [sys.executable, "-B", "-c", SCRIPT]
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stderr
    result, cache_hits = map(int, output.stdout.split())
    return result, cache_hits > 0


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_kernel_is_recompiled_only_when_an_inlined_dependency_changes(tmp_path):
    package = tmp_path / "example"
    package.mkdir()
    for name, source in SOURCES.items():
        (package / name).write_text(source)
    assert run_kernel(tmp_path) == (21, False)

    replace_text(package / "constants.py", "OFFSET", "UNUSED = 0\nOFFSET")
    assert run_kernel(tmp_path) == (21, True)

    replace_text(package / "helpers.py", "10 * value", "20 * value")
    assert run_kernel(tmp_path) == (41, False)

    replace_text(package / "helpers.py", "builder.add", "builder.sub")
    assert run_kernel(tmp_path) == (39, False)

    replace_text(package / "constants.py", "OFFSET = 1", "OFFSET = 5")
    assert run_kernel(tmp_path) == (35, False)

    replace_text(package / "constants.py", "FACTOR = 1", "FACTOR = 2")
    assert run_kernel(tmp_path) == (75, False)
