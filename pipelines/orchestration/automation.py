"""The schedule and the sensors that refresh a workspace while `interloci up` runs."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import dagster as dg
from tzlocal import get_localzone_name

from pipelines.engine.code_digest import compute_digest
from pipelines.engine.cross_study_plan import plan_cross_study
from pipelines.engine.file_hashes import format_stamp
from pipelines.engine.interruptions import record_interruption
from pipelines.engine.plan import RefreshPlan, collect_fingerprints
from pipelines.engine.study import find_study_files, is_valid_key
from pipelines.engine.study_order import StudyVisit, iter_study_visits
from pipelines.framework.settings import iter_input_files
from pipelines.orchestration.cross_study_assets import cross_study_job
from pipelines.orchestration.history import PARTITIONS
from pipelines.orchestration.liveness import find_active_studies
from pipelines.orchestration.study_assets import study_job
from warehouse.common.errors import InterlociError
from warehouse.findings import save_baseline
from warehouse.publishing.publish import collect_garbage
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import SETTINGS_FILE, Workspace

SENSOR_INTERVAL_SECONDS = 15
MIN_FILE_AGE_SECONDS = 5  # a younger file may still be being written
_MAX_HASHED_BYTES = 16 << 20  # a tick times out after a minute, so the run hashes larger files


class _Request(NamedTuple):
    """The state of a study when the file sensor last saw it outdated.

    Attributes:
        digest: The digest of its files' sizes and times, its code, and the results that it reads.
        outdated_run_ids: The runs behind the outdated results that are published as fresh.
    """

    digest: str
    outdated_run_ids: list[str]

    def repeats(self, previous: "_Request | None") -> bool:
        """Return whether nothing happened since `previous`, apart from the run that it requested.

        A new outdated run means that the study was changed, refreshed by hand, and changed back.
        """
        if previous is None or previous.digest != self.digest:
            return False
        return set(self.outdated_run_ids) <= set(previous.outdated_run_ids)


def build_schedule(workspace: Workspace) -> dg.ScheduleDefinition:
    """Return the schedule that refreshes every outdated study of `workspace`.

    Raises:
        InterlociError: If the `schedule` setting is not a cron expression.
    """

    def scheduled_refresh(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        """Refresh every study that is out of date, and retry those that failed."""
        collect_garbage(workspace)
        active_keys = find_active_studies(workspace, context.instance)
        visits = _queue_visits(workspace, context.instance, active_keys, lambda _: True)
        # A tick with several requests fails unless each has a run key, unique within that tick.
        for index, visit in enumerate(visits):
            yield _build_run_request(visit, run_key=f"{index}:{visit.plan.key}")

    settings = workspace.settings
    try:
        return dg.schedule(
            job=study_job,
            cron_schedule=settings.schedule,
            execution_timezone=settings.timezone or get_localzone_name(),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )(scheduled_refresh)
    except dg.DagsterInvalidDefinitionError:
        raise InterlociError(
            f"{SETTINGS_FILE}: `schedule` is `{settings.schedule}`. "
            'It should be `off` or five cron fields, as in "0 2 * * *".'
        ) from None


def build_file_sensor(workspace: Workspace) -> dg.SensorDefinition:
    """Return the sensor that refreshes a study of `workspace` when its file or inputs change."""

    @dg.sensor(
        job=study_job,
        minimum_interval_seconds=SENSOR_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def changed_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Refresh a study once after each change to its file or inputs."""
        # The cursor holds each outdated study's last request. Run keys would not do, because they
        # would ignore a change back to an earlier state.
        previous_requests = _parse_cursor(context.cursor)
        active_keys = find_active_studies(workspace, context.instance)
        # A running study keeps its entry, or its failure would look like a new change.
        requests = {key: entry for key, entry in previous_requests.items() if key in active_keys}

        def is_new_change(visit: StudyVisit) -> bool:
            plan = visit.plan
            statuses = _stat_inputs(plan)
            ages = (time.time() - status.st_mtime for status in statuses.values())
            if any(0 <= age < MIN_FILE_AGE_SECONDS for age in ages):
                return False
            request, previous = _describe_request(plan, statuses), previous_requests.get(plan.key)
            requests[plan.key] = request
            if visit.reads_queued_results or not request.repeats(previous):
                return True
            record_interruption(workspace, plan.key, max_bytes=_MAX_HASHED_BYTES)
            return False

        visits = _queue_visits(workspace, context.instance, active_keys, is_new_change)
        run_requests = [_build_run_request(visit) for visit in visits]
        return dg.SensorResult(run_requests=run_requests, cursor=json.dumps(requests))

    return changed_files


def build_result_sensor(workspace: Workspace) -> dg.SensorDefinition:
    """Return the sensor that runs the cross-study stage after `workspace`'s studies."""

    @dg.sensor(
        job=cross_study_job,
        minimum_interval_seconds=SENSOR_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def changed_results(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Compare the studies once their refreshes have ended. A failure is retried daily."""
        if find_active_studies(workspace, context.instance):
            return dg.SensorResult(skip_reason="A run is in progress.")
        published = ensure_current_snapshot(workspace).read_manifest()
        plan = plan_cross_study(Workspace.open(workspace.root))
        outdated = plan.find_outdated(published.across)
        if not outdated:
            return dg.SensorResult(skip_reason="Every comparison is fresh.", cursor="fresh")
        fingerprints = [plan.steps[name].fingerprint for name in outdated if name in plan.steps]
        state = compute_digest([fingerprints, sorted(outdated), str(date.today())])
        return dg.SensorResult([dg.RunRequest()] if state != context.cursor else [], cursor=state)

    return changed_results


def _queue_visits(
    workspace: Workspace,
    instance: dg.DagsterInstance,
    active_keys: set[str],
    accept: Callable[[StudyVisit], bool],
) -> list[StudyVisit]:
    """Return each due visit that `accept` admits, in the engine's order.

    Dagster's queue runs one request at a time, first in, first out. A study in `active_keys`
    already has a run, so it gets another only for the results of a study queued here.
    """
    ensure_current_snapshot(workspace)
    keys = [key for key in find_study_files(workspace) if is_valid_key(key)]
    instance.add_dynamic_partitions(PARTITIONS, keys)
    queued: list[StudyVisit] = []
    for visit in iter_study_visits(workspace, keys, queued=queued, max_bytes=_MAX_HASHED_BYTES):
        can_run = visit.reads_queued_results or visit.plan.key not in active_keys
        if visit.analyses and can_run and accept(visit):
            queued.append(visit)
    if queued and not active_keys:  # Otherwise these runs continue the refresh in progress.
        save_baseline(workspace)
    return queued


def _build_run_request(visit: StudyVisit, run_key: str | None = None) -> dg.RunRequest:
    assets = [dg.AssetKey(name) for name in visit.analyses]
    return dg.RunRequest(run_key=run_key, partition_key=visit.plan.key, asset_selection=assets)


def _parse_cursor(cursor: str | None) -> dict[str, _Request]:
    entries = json.loads(cursor or "{}").items()
    return {key: _Request(*entry) for key, entry in entries if isinstance(entry, list)}


def _describe_request(plan: RefreshPlan, statuses: dict[str, os.stat_result]) -> _Request:
    """Return the cursor's entry for `plan`, given the `statuses` of its files.

    It uses file times instead of fingerprints, which change when a run caches a large file's hash.
    """
    stamps = {path: format_stamp(status) for path, status in statuses.items()}
    steps = {
        name: [step.code_version, collect_fingerprints(step.other_studies)]
        for name, step in plan.steps.items()
    }
    published = read_published_manifest(plan.workspace).get_analysis_states(plan.key)
    outdated_run_ids = {
        state.output.run.run_id
        for name, state in published.items()
        if state.output
        and not state.problem
        and name in plan.steps
        and not plan.is_current(name, state.output)
    }
    return _Request(compute_digest([stamps, steps, str(plan.error)]), sorted(outdated_run_ids))


def _stat_inputs(plan: RefreshPlan) -> dict[str, os.stat_result]:
    """Return the status of the study file and of each input that exists, by path."""
    paths = list(find_study_files(plan.workspace).get(plan.key, ()))
    if plan.study:
        for file in iter_input_files(list(plan.study.settings.values()), plan.study.directory):
            paths += file.members.values() if file.members else [file.path]
    statuses = {}
    for path in paths:
        with suppress(OSError):
            statuses[str(path)] = path.stat()
    return statuses
