"""The schedule and the sensors."""

import signal
import time
from unittest.mock import Mock

import dagster as dg
import psutil
import pytest

from pipelines.engine import file_hashes
from pipelines.engine.interruptions import INTERRUPTED_REASON
from pipelines.orchestration import automation, liveness
from pipelines.orchestration.definitions import build_definitions, open_instance
from testing.workspace import find_free_port, is_listening, wait_until
from warehouse.findings import read_findings
from warehouse.storage.snapshots import find_latest_snapshot


class AutomationDriver:
    """Evaluates the file sensor or the schedule, and lists each requested study and its assets."""

    def __init__(self, workspace, instance):
        self.instance, self._definitions, self._cursor = (
            instance,
            build_definitions(workspace),
            None,
        )

    def evaluate_sensor(self):
        context = dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), cursor=self._cursor, definitions=self._definitions
        )
        result = self._definitions.resolve_sensor_def("changed_files").evaluate_tick(context)
        self._cursor = result.cursor
        return self._list_requests(result)

    def evaluate_schedule(self):
        context = dg.build_schedule_context(
            instance_ref=self.instance.get_ref(),
            repository_def=self._definitions.get_repository_def(),
        )
        schedule = self._definitions.resolve_schedule_def("scheduled_refresh")
        return self._list_requests(schedule.evaluate_tick(context))

    def _list_requests(self, result):
        return [
            (request.partition_key, {key.path[0] for key in request.asset_selection})
            for request in result.run_requests
        ]


@pytest.fixture
def driver(published, monkeypatch):
    monkeypatch.setattr(automation, "MIN_FILE_AGE_SECONDS", 0)
    with open_instance(published.workspace) as instance:
        yield AutomationDriver(published.workspace, instance)


def test_the_sensor_requests_once_per_change_even_back_to_an_earlier_state(published, driver):
    assert driver.evaluate_sensor() == []
    for order in (3, 2, 3):
        published.edit_study("one", iform={"order": order})
        assert driver.evaluate_sensor() == [("one", {"iform", "verdicts"})]
        assert driver.evaluate_sensor() == []
        published.refresh_without_dagster("one")


def test_the_findings_of_a_sensors_refresh_are_new_until_the_next_one(published, driver):
    def list_new_statuses():
        findings = read_findings(find_latest_snapshot(published.workspace))
        return list(findings["status"][findings["is_new"]])

    for iform, expected_statuses in ((None, []), ({}, ["supported"])):
        published.edit_study("one", iform=iform)
        assert driver.evaluate_sensor()
        published.refresh_without_dagster("one")
        assert driver.evaluate_sensor() == []
        assert list_new_statuses() == expected_statuses


def test_the_sensor_waits_for_a_file_that_is_still_being_written(published, driver, monkeypatch):
    published.write_study("new", title="New")
    monkeypatch.setattr(automation, "MIN_FILE_AGE_SECONDS", 600)
    assert driver.evaluate_sensor() == []
    monkeypatch.setattr(automation, "MIN_FILE_AGE_SECONDS", 0)
    assert driver.evaluate_sensor() == [("new", {"study"})]


def test_a_study_follows_the_one_that_it_reads_under_every_trigger(published, driver):
    published.write_study("a_reader", ld_reference="one")
    assert published.refresh_without_dagster("a_reader") == []
    published.edit_study("one", qc={"min_maf": 0.01})
    for requests in (driver.evaluate_schedule(), driver.evaluate_sensor()):
        assert [study for study, _ in requests] == ["one", "a_reader"]
        assert requests[1][1] == {"reference"}
    output = published.run_command("refresh")
    assert output.index("  qc ") < output.index("a_reader") < output.index("  reference ")
    assert driver.evaluate_schedule() == []


def test_studies_that_read_each_other_get_a_second_turn(published, driver):
    published.add_simulated_study("two", ld_reference="one")
    published.edit_study("one", ld_reference="two")
    requests = driver.evaluate_schedule()
    assert [study for study, _ in requests] == ["two", "one"]  # `one`'s genotypes are fresh
    published.edit_study("one", qc={"min_maf": 0.01})
    requests = driver.evaluate_schedule()
    assert [study for study, _ in requests] == ["two", "one", "two"]
    assert requests[2][1] == {"reference", "loci"}


def test_a_chain_of_studies_is_refreshed_from_its_end(published, driver):
    published.write_study("a", ld_reference="b")
    published.write_study("b", ld_reference="c")
    published.write_study("c", title="The end")
    assert [study for study, _ in driver.evaluate_schedule()] == ["c", "b", "a"]


def add_started_run(driver):
    run = dg.DagsterRun(
        "refresh", status=dg.DagsterRunStatus.STARTED, tags={"dagster/partition": "one"}
    )
    return driver.instance.add_run(run)


@pytest.mark.parametrize("max_hashed_bytes", [1 << 20, 0])
def test_the_sensor_does_not_repeat_a_run_that_failed_in_some_steps(
    published, driver, monkeypatch, max_hashed_bytes
):
    monkeypatch.setattr(automation, "_MAX_HASHED_BYTES", max_hashed_bytes)
    monkeypatch.setattr(file_hashes, "_MIN_CACHED_AGE_NS", 0)
    published.edit_study("one", title="Changed", gwas={"traits": ["absent"]})
    assert len(driver.evaluate_sensor()) == 1
    run = add_started_run(driver)
    assert driver.evaluate_sensor() == []
    assert len(published.refresh_without_dagster("one")) == 1
    driver.instance.report_run_failed(run)
    snapshot = find_latest_snapshot(published.workspace)
    assert driver.evaluate_sensor() == driver.evaluate_sensor() == []
    assert find_latest_snapshot(published.workspace) == snapshot


def test_a_killed_run_stops_blocking_the_queue_and_marks_its_results_stale(published, driver):
    published.edit_study("one", title="Changed")
    assert driver.evaluate_sensor() == [("one", {"study"})]
    run = add_started_run(driver)
    with liveness.hold_run_lock(published.workspace, driver.instance, run.run_id):
        assert driver.evaluate_sensor() == []
        assert not driver.instance.get_run_by_id(run.run_id).is_finished
    driver.instance.add_run_tags(run.run_id, {liveness.LOCK_TAG: "true"})  # as a kill leaves it
    assert driver.evaluate_sensor() == []
    assert driver.instance.get_run_by_id(run.run_id).is_failure
    stale = published.query_rows("SELECT analysis, reason FROM analyses WHERE state = 'stale'")
    assert stale == [("study", INTERRUPTED_REASON)]


@pytest.mark.parametrize(("idle_seconds", "is_failed"), [(600, False), (2000, True)])
def test_a_run_gets_half_an_hour_to_start(published, driver, monkeypatch, idle_seconds, is_failed):
    run = add_started_run(driver)
    monkeypatch.setattr(liveness, "time", Mock(time=lambda: time.time() + idle_seconds))
    liveness.find_active_studies(published.workspace, driver.instance)
    assert driver.instance.get_run_by_id(run.run_id).is_failure == is_failed


def test_the_schedule_is_nightly_unless_set(lab):
    schedule = build_definitions(lab.workspace).resolve_schedule_def("scheduled_refresh")
    assert schedule.cron_schedule == "0 2 * * *"
    lab.write_settings(schedule="at night")
    assert "five cron fields" in lab.run_command("up", expect_success=False)


def test_the_real_daemon_publishes_on_schedule_and_ctrl_c_stops_everything(lab):
    lab.write_settings(schedule="* * * * *", watch=False)
    lab.add_simulated_study("one")
    dagster_port = find_free_port()
    with lab.run_server("up", "--dagster-port", dagster_port) as (process, dashboard_port):
        wait_until(lambda: is_listening(dagster_port) or process.poll() is not None)
        assert process.poll() is None
        wait_until(lambda: lab.get_analysis_states().get("iform") == "fresh", timeout=400)
        with open_instance(lab.workspace) as instance:
            run = instance.get_run_by_id(lab.get_run_ids()["one", "gwas"])
        assert run.tags["dagster/schedule_name"] == "scheduled_refresh"

        children = psutil.Process(process.pid).children(recursive=True)
        child_pids = {child.pid for child in children}
        addresses = {
            tuple(connection.laddr)
            for connection in psutil.net_connections()
            if connection.pid in child_pids and connection.status == "LISTEN"
        }
        assert addresses == {("127.0.0.1", dashboard_port), ("127.0.0.1", dagster_port)}
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
