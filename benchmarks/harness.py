"""Measure the time and peak memory of whole commands, in temporary workspaces."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.datasets import CACHE_DIRECTORY

INTERLOCI_EXECUTABLE = str(Path(sys.executable).with_name("interloci"))
_TIMEOUT_EXIT_CODE = 124  # of coreutils' `timeout`

# A child process inherits its parent's peak memory, so a small intermediate process measures it.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
sys.exit(exit_code)
"""


@dataclass(frozen=True)
class Timing:
    """A command's wall time and peak resident memory, and whether it reached its timeout."""

    seconds: float
    peak_gb: float
    timed_out: bool = False


def time_command(*command: object, cwd: Path | None = None, timeout: int = 0) -> Timing:
    """Run a command once and measure it.

    Args:
        *command: The program and its arguments, which are converted to strings.
        cwd: The working directory.
        timeout: The command is terminated after this many seconds. 0 disables the timeout.

    Raises:
        SystemExit: If the command fails.
    """
    command_line = [sys.executable, "-c", _MEASUREMENT_SCRIPT, "timeout", str(timeout)]
    command_line += map(str, command)
    result = subprocess.run(command_line, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode not in (0, _TIMEOUT_EXIT_CODE):
        raise SystemExit(
            f"{command} failed with exit code {result.returncode}:\n{result.stderr[-3000:]}"
        )
    seconds, peak_gb = map(float, result.stdout.split())
    return Timing(seconds, peak_gb, timed_out=result.returncode == _TIMEOUT_EXIT_CODE)


def measure_median(measure: Callable[[], Timing], repeat_count: int = 3) -> Timing:
    """Repeat a measurement, and return the median time and the maximum peak memory.

    Args:
        measure: Takes one measurement.
        repeat_count: The number of measurements.
    """
    timings = [measure() for _ in range(repeat_count)]
    return Timing(
        seconds=statistics.median(timing.seconds for timing in timings),
        peak_gb=max(timing.peak_gb for timing in timings),
    )


def run_selected(benchmarks: Mapping[str, Callable[[], None]]) -> None:
    """Run the benchmarks that the command line names, or all of them if it names none.

    Args:
        benchmarks: A module's benchmarks, by name.
    """
    names = sys.argv[1:] or list(benchmarks)
    unknown_names = [name for name in names if name not in benchmarks]
    if unknown_names:
        raise SystemExit(f"Unknown benchmarks: {unknown_names}. Choose from {list(benchmarks)}.")
    for name in names:
        benchmarks[name]()


class BenchmarkWorkspace:
    """A temporary workspace with one study, which is deleted when this object is collected.

    Args:
        **study: The initial contents of the study file.
    """

    def __init__(self, **study: object) -> None:
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        self._directory = tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY, prefix="workspace-")
        self._study: dict[str, object] = {}
        self.root = Path(self._directory.name)
        (self.root / "studies").mkdir()
        # `time_section` removes a section to rerun it, so removed results must not be reusable.
        (self.root / "interloci.yaml").write_text("keep_snapshots_hours: 0\nkeep_removed_days: 0")
        self.edit_study(**study)

    def edit_study(self, **changes: object) -> None:
        """Update the study file.

        Args:
            **changes: The new value of each top-level key. None removes the key.
        """
        merged = self._study | changes
        self._study = {key: value for key, value in merged.items() if value is not None}
        (self.root / "studies/s.yaml").write_text(yaml.safe_dump(self._study))

    def time_command(self, *arguments: object) -> Timing:
        """Run `interloci` once in this workspace.

        Args:
            *arguments: The subcommand and its options.
        """
        return time_command(INTERLOCI_EXECUTABLE, "-C", self.root, *arguments)

    def time_repeated_command(self, *arguments: object) -> Timing:
        """Return the median of three runs of `interloci` in this workspace.

        Args:
            *arguments: The subcommand and its options.
        """
        return measure_median(lambda: self.time_command(*arguments))

    def measure_fixed_cost(self) -> Timing:
        """Return the median timing of a refresh in which only the study's title has changed."""

        def refresh_with_new_title() -> Timing:
            self.edit_study(title=str(time.time()))
            return self.time_command("refresh")

        return measure_median(refresh_with_new_title)

    def time_section(self, section: str, settings: object, *, rehash: bool = False) -> Timing:
        """Time a refresh in which only one section's analyses run.

        Args:
            section: A top-level key of the study file.
            settings: Its value.
            rehash: Whether to discard the cached hashes of input files, as if the files were new.
        """
        self.edit_study(**{section: None})
        self.time_command("refresh")
        self.edit_study(**{section: settings})
        if rehash:
            shutil.rmtree(self.root / "store/state/hashes", ignore_errors=True)
        return self.time_command("refresh")

    def time_warm_section(self, section: str, settings: object, repeat_count: int = 3) -> Timing:
        """Time a section after an untimed run that stores the genotypes and compiles the kernels.

        Args:
            section: A top-level key of the study file.
            settings: Its value.
            repeat_count: The median is taken over this many runs.
        """
        self.time_section(section, settings)
        return measure_median(lambda: self.time_section(section, settings), repeat_count)
