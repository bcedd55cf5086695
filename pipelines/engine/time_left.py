"""The time that a running step has left, from its estimate and the rate of its chunks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pipelines.engine.estimates import MIN_REPORTED_SECONDS, format_duration
from pipelines.engine.observer import RefreshObserver

_TICK_SECONDS = 1.0
_FIRST_LOG_SECONDS = 5
_LOG_INTERVAL_RANGE = (30, 600)  # seconds; within it, the interval is a quarter of the elapsed time
# A stage that takes this proportion of the step's estimate is taken to be all of its work.
_DOMINANT_STAGE_PROPORTION = 0.2
_MIN_MEASURED_SECONDS = 2  # a stage's first chunks finish together, which gives no rate


@dataclass(frozen=True)
class _ProgressReport:
    time: float
    finished_chunks: int
    total_chunks: int


class StepTimer:
    """Tracks one step, whose work is a sequence of stages that each report their chunks.

    Args:
        estimated_seconds: The step's estimated wall time, or 0 if it has none.
        clock: Returns the current time in seconds.
    """

    def __init__(
        self, estimated_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._estimated_seconds, self._clock = estimated_seconds, clock
        self._start_time = clock()
        self._stage: tuple[_ProgressReport, _ProgressReport] | None = None  # first and latest

    @property
    def elapsed_seconds(self) -> float:
        """The time since the step started."""
        return self._clock() - self._start_time

    def scale_estimate(self, proportion: float) -> None:
        """Record that the step has only `proportion` of the work that its estimate assumes."""
        self._estimated_seconds *= proportion

    def record_progress(self, finished_chunks: int, total_chunks: int) -> None:
        """Record that the current stage has `finished_chunks` of its `total_chunks`."""
        first = report = _ProgressReport(self._clock(), finished_chunks, total_chunks)
        if self._stage:
            stage_first, latest = self._stage
            is_same_stage = (
                total_chunks == latest.total_chunks and finished_chunks > latest.finished_chunks
            )
            # Chunks that load from checkpoints, or finish together, say nothing about the rate.
            if is_same_stage and report.time - stage_first.time > _TICK_SECONDS / 10:
                first = stage_first
        self._stage = first, report

    def compute_seconds_left(self) -> float | None:
        """Return the time left, or None if the step has outlasted all that is known of it."""
        seconds_left = self._estimated_seconds - self.elapsed_seconds
        if self._stage:
            first, latest = self._stage
            measured_seconds = latest.time - first.time
            remaining_chunks = latest.total_chunks - latest.finished_chunks
            if measured_seconds >= _MIN_MEASURED_SECONDS and remaining_chunks:
                chunk_seconds = measured_seconds / (latest.finished_chunks - first.finished_chunks)
                stage_left = chunk_seconds * remaining_chunks - (self._clock() - latest.time)
                stage_seconds = chunk_seconds * latest.total_chunks
                if stage_seconds >= _DOMINANT_STAGE_PROPORTION * self._estimated_seconds:
                    seconds_left = stage_left
                seconds_left = max(seconds_left, stage_left)
        return seconds_left if seconds_left > 0 else None


def report_progress(
    step: str, timer: StepTimer, observer: RefreshObserver, finished_chunks: int, total_chunks: int
) -> None:
    """Tell `timer` and `observer` that `step` has `finished_chunks` of its `total_chunks`."""
    timer.record_progress(finished_chunks, total_chunks)
    observer.on_progress(step, finished_chunks, total_chunks)


@contextmanager
def report_time_left(step: str, timer: StepTimer, observer: RefreshObserver) -> Iterator[None]:
    """Tell `observer` the time that `step` has left, from a thread, until the block ends.

    Args:
        step: The step's name.
        timer: The step's timer.
        observer: Gets `on_time_left` every second and, unless it is interactive, a few messages.
    """
    is_finished = threading.Event()

    def report_periodically() -> None:
        next_log_seconds: float = _FIRST_LOG_SECONDS
        min_interval, max_interval = _LOG_INTERVAL_RANGE
        while not is_finished.wait(_TICK_SECONDS):
            elapsed, left = timer.elapsed_seconds, timer.compute_seconds_left()
            text = f"about {format_duration(left)} left" if left else "time left unknown"
            observer.on_time_left(step, text if left else "")
            is_long = elapsed >= min_interval or (left or 0) >= MIN_REPORTED_SECONDS
            if is_long and elapsed >= next_log_seconds and not observer.is_interactive:
                observer.on_message(step, f"running for {format_duration(elapsed)}, {text}.")
                next_log_seconds = elapsed + min(max(elapsed / 4, min_interval), max_interval)

    thread = threading.Thread(target=report_periodically, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_finished.set()
        thread.join()
