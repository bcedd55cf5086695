"""Estimates of each step's time, and the time left while it runs."""

import threading

import pytest

from pipelines.engine import estimates, time_left
from pipelines.engine.estimates import format_duration
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.time_left import StepTimer, report_time_left


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


class RecordingObserver(RefreshObserver):
    def __init__(self):
        self.messages = []
        self.has_message = threading.Event()

    def on_message(self, step, text):
        self.messages.append(f"{step}: {text}")
        self.has_message.set()


def record_chunks(timer, clock, finished_counts, total_chunks, chunk_seconds):
    for finished_chunks in finished_counts:
        clock.now += chunk_seconds
        timer.record_progress(finished_chunks, total_chunks)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.2, "1 s"), (119, "119 s"), (150, "2 min"), (7200, "2 h"), (3e5, "3 days")],
)
def test_durations_use_a_readable_unit(seconds, expected):
    assert format_duration(seconds) == expected


def test_the_estimate_counts_down_and_shrinks_with_reused_work():
    timer = StepTimer(1000, clock := FakeClock())
    timer.scale_estimate(0.1)
    clock.now = 30
    assert timer.compute_seconds_left() == pytest.approx(70)
    clock.now = 101
    assert timer.compute_seconds_left() is None


@pytest.mark.parametrize("estimated_seconds", [0, 300, 3000])
def test_the_rate_of_the_main_stage_corrects_the_estimate(estimated_seconds):
    timer = StepTimer(estimated_seconds, clock := FakeClock())
    record_chunks(timer, clock, range(1, 51), 100, chunk_seconds=0.001)  # from checkpoints
    record_chunks(timer, clock, range(51, 61), 100, chunk_seconds=10)
    assert timer.compute_seconds_left() == pytest.approx(400)


def test_a_short_stage_does_not_replace_the_estimate():
    timer = StepTimer(1000, clock := FakeClock())
    record_chunks(timer, clock, range(1, 11), 22, chunk_seconds=1)
    assert timer.compute_seconds_left() == pytest.approx(990)


def test_a_log_gets_the_time_left_of_a_step_that_reports_no_chunks(monkeypatch):
    monkeypatch.setattr(time_left, "_TICK_SECONDS", 0.001)
    timer, observer = StepTimer(4 * 3600, clock := FakeClock()), RecordingObserver()
    clock.now = 3600
    with report_time_left("pairwise", timer, observer):
        assert observer.has_message.wait(30)
    assert observer.messages == ["pairwise: running for 60 min, about 3 h left."]


def test_check_and_refresh_estimate_from_the_same_size(lab, monkeypatch):
    lab.add_simulated_study("one")
    lab.edit_study("one", pairwise={"model": "linear"})
    sizes = []

    def estimate_hours(study, name, size, thread_count):
        sizes.append(size)
        return 3600 * size.trait_count * (name == "pairwise")

    monkeypatch.setattr(estimates, "estimate_step_seconds", estimate_hours)
    monkeypatch.setattr("pipelines.cli.check.estimate_step_seconds", estimate_hours)
    assert "(pairwise 2 h)" in lab.run_command("check")
    validated_size = sizes[-1]
    assert (validated_size.sample_count, validated_size.variant_count) == (301, 120)
    log = lab.run_command("refresh")
    assert log.count("(pairwise 2 h)") == 1
    assert log.index("(pairwise 2 h)") < log.index("pairwise    done")
    assert sizes[-1] == validated_size


def test_the_estimate_of_the_verdicts_grows_with_the_interactions(lab, monkeypatch):
    lab.add_simulated_study("one")
    proportions = []
    monkeypatch.setattr(StepTimer, "scale_estimate", lambda _, value: proportions.append(value))
    pairs = [{"trait": "height", "variants": [f"v{index}", "v100"]} for index in (10, 40, 70)]
    lab.edit_study("one", iform=None, hypotheses=pairs)
    lab.run_command("refresh")
    assert 1.3 < max(proportions) < 3
