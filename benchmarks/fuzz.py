"""Fuzz the readers with many more corrupted files than the tests use."""

import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from testing.fuzzing import FUZZ_CASES, find_crashes


def _fuzz_file(file_name: str, *, attempt_count: int, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        return find_crashes(file_name, Path(directory), attempt_count, seed)


def main(attempt_count: int = 1000, seed: int = 1) -> None:
    """Print the number of unhandled exceptions, and each one's input on standard error.

    Args:
        attempt_count: The number of corrupted copies of each file.
        seed: The seed of the mutations.
    """
    fuzz_file = partial(_fuzz_file, attempt_count=attempt_count, seed=seed)
    crash_count = 0
    with ProcessPoolExecutor() as pool:
        for file_name, crashes in zip(FUZZ_CASES, pool.map(fuzz_file, FUZZ_CASES), strict=True):
            crash_count += len(crashes)
            for location, content in crashes.items():
                print(file_name, location, content[:300], file=sys.stderr)
    print(
        f"{attempt_count:,} corrupted copies of each of {len(FUZZ_CASES)} files: "
        f"{crash_count} unhandled exceptions."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
