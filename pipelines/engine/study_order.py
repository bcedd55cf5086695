"""The order in which studies are refreshed, for the command, the schedule and the sensor alike."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pipelines.engine.plan import RefreshPlan, plan_study
from pipelines.engine.registry import ROOT_ANALYSIS
from pipelines.engine.study import load_study
from warehouse.common.errors import InterlociError
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace


@dataclass(frozen=True)
class StudyVisit:
    """One visit to one study in a refresh of several.

    Attributes:
        plan: The study's plan, made at the time of the visit.
        analyses: The analyses to run. Empty if the study is fresh.
        is_revisit: Whether this is its second visit, for inputs that later studies changed.
        reads_queued_results: Whether a queued refresh of another study will change its inputs.
    """

    plan: RefreshPlan
    analyses: list[str]
    is_revisit: bool
    reads_queued_results: bool


def sort_studies(workspace: Workspace, keys: Sequence[str]) -> list[str]:
    """Return the study `keys` of `workspace`, each after the studies that it names.

    A named study is added if `keys` lacks it. A study that reads every other study goes last,
    unless another names it.
    """
    ordered: list[str] = []
    visited, named, reading_all = set[str](), set[str](), set[str]()

    def visit_study(key: str) -> None:
        if key in visited:  # also ends a cycle, which a second visit then resolves
            return
        visited.add(key)
        with suppress(InterlociError):  # its refresh reports an invalid file
            study = load_study(workspace, key)
            named.update(study.upstream_studies)
            if any(source.study is None for source in study.cross_study_inputs.values()):
                reading_all.add(key)
            for upstream_key in study.upstream_studies:
                visit_study(upstream_key)
        ordered.append(key)

    for key in keys:
        visit_study(key)
    last = reading_all - named
    return sorted(ordered, key=lambda key: key in last)


def iter_study_visits(
    workspace: Workspace,
    keys: Sequence[str],
    *,
    forced_keys: Collection[str] = (),
    queued: Sequence[StudyVisit] = (),
    max_bytes: float = float("inf"),
) -> Iterator[StudyVisit]:
    """Yield every study in order, and then again each one whose cross-study inputs changed.

    Two studies can read each other, hence the second visit. Before taking the next visit, the
    caller either refreshes the current one, or appends it to `queued` to be refreshed later.

    Args:
        workspace: The workspace.
        keys: The studies to refresh.
        forced_keys: Studies whose every analysis runs, fresh or not.
        queued: The visits that will run, in this order, but have not yet. An analysis that reads
            their results is due as well.
        max_bytes: Larger input files are not read; see `plan_study`.
    """
    published = read_published_manifest(workspace).studies
    first_visits: list[tuple[RefreshPlan, int]] = []  # with the queue's length at that visit
    for key in sort_studies(workspace, keys):
        plan = plan_study(workspace, key, max_bytes=max_bytes)
        due = set(plan.steps if key in forced_keys else plan.find_outdated(published.get(key, {})))
        if plan.study and plan.study.cross_study_inputs:
            first_visits.append((plan, len(queued)))
        yield _make_visit(plan, due, _find_affected(plan, queued), is_revisit=False)
    for first_plan, queue_length in first_visits:
        plan = plan_study(workspace, first_plan.key, max_bytes=max_bytes)
        due, affected = set(), _find_affected(plan, queued[queue_length:])
        if plan.fingerprints != first_plan.fingerprints:
            published = read_published_manifest(workspace).studies
            due.update(plan.find_outdated(published.get(plan.key, {})))
        if due or affected:
            yield _make_visit(plan, due, affected, is_revisit=True)


def _make_visit(
    plan: RefreshPlan, due: set[str], affected: set[str], *, is_revisit: bool
) -> StudyVisit:
    # A descendant of a due step is included, because a unit that failed there can now succeed.
    analyses = [
        name
        for name, step in plan.steps.items()
        if name in affected or not due.isdisjoint([name, *step.ancestors])
    ]
    if due and not analyses:  # results are only being removed, which still takes a run
        analyses = [ROOT_ANALYSIS]
    return StudyVisit(plan, analyses, is_revisit, bool(affected))


def _find_affected(plan: RefreshPlan, queued: Sequence[StudyVisit]) -> set[str]:
    """Return the analyses of `plan` that the queued refreshes of other studies will outdate."""
    sources = plan.study.cross_study_inputs if plan.study else {}
    readers = {
        name
        for name, source in sources.items()
        for visit in queued
        if visit.plan.key != plan.key
        and source.accepts_study(visit.plan.key, list(visit.plan.steps))
        and not set(source.analyses).isdisjoint(visit.analyses)
    }
    return {name for name, step in plan.steps.items() if readers & {name, *step.ancestors}}
