"""One asset per analysis, partitioned by study, and the job that materialises them.

The assets share one op. Dagster skips an op whose upstream op emits nothing, so separate ops would
have to report a materialisation for every analysis that a study does not have.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from pipelines.engine.refresh import Refresh
from pipelines.engine.registry import ANALYSES, ROOT_ANALYSIS, get_code_version, resolve_names
from pipelines.engine.study import find_study_files, is_valid_key
from pipelines.framework.analysis import Analysis
from pipelines.orchestration.history import PARTITION_TAG, PARTITIONS
from pipelines.orchestration.metadata import describe_output
from pipelines.orchestration.runs import WORKSPACE_RESOURCE, raise_first_error, run_refresh
from warehouse.workspace.layout import Workspace

STUDY_JOB = "refresh"
OTHER_STUDIES = "other_studies"  # the key prefix and the group of other studies' outputs


def _list_cross_study_inputs(analysis: Analysis[Any]) -> list[str]:
    return resolve_names(analysis.cross_study.analyses) if analysis.cross_study else []


def _build_asset_spec(analysis: Analysis[Any]) -> dg.AssetSpec:
    dependencies = [dg.AssetKey(name) for name in resolve_names(analysis.dependencies)]
    if not dependencies and analysis.name != ROOT_ANALYSIS:
        dependencies.append(dg.AssetKey(ROOT_ANALYSIS))
    for name in _list_cross_study_inputs(analysis):
        dependencies.append(dg.AssetKey([OTHER_STUDIES, name]))
    return dg.AssetSpec(
        analysis.name,
        description=analysis.description,
        group_name=analysis.group,
        kinds={"duckdb"},
        deps=dependencies,
        code_version=get_code_version(analysis.name),
        skippable=True,
    )


def _build_other_study_specs() -> list[dg.AssetSpec]:
    """Return external assets for other studies' partitions, which no partition mapping can name."""
    names = {name for analysis in ANALYSES.values() for name in _list_cross_study_inputs(analysis)}
    return [
        dg.AssetSpec(
            [OTHER_STUDIES, name],
            description=f"The published results of `{name}` in other studies.",
            group_name=OTHER_STUDIES,
            deps=[name],
        )
        for name in sorted(names)
    ]


@dg.multi_asset(
    specs=[_build_asset_spec(analysis) for analysis in ANALYSES.values()],
    check_specs=[
        dg.AssetCheckSpec(check, asset=name, description=description)
        for name, analysis in ANALYSES.items()
        for check, description in analysis.checks.items()
    ],
    partitions_def=dg.DynamicPartitionsDefinition(name=PARTITIONS),
    required_resource_keys={WORKSPACE_RESOURCE},
    can_subset=True,
)
def refresh_study(
    context: dg.AssetExecutionContext,
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    """Run the selected analyses that the study has, and publish them in one snapshot."""
    key = context.run.tags.get(PARTITION_TAG, "")
    workspace = Workspace.open(getattr(context.resources, WORKSPACE_RESOURCE).root)
    if key not in find_study_files(workspace) or not is_valid_key(key):
        raise dg.Failure("Each run needs one partition, named after a file in `studies`.")
    checked_assets = {check.asset_key for check in context.selected_asset_check_keys}
    selected = {asset.path[-1] for asset in checked_assets | context.selected_asset_keys}
    refresh = run_refresh(
        context, key, lambda plan: plan.steps.keys() if plan.error else selected & plan.steps.keys()
    )
    for name in refresh.outputs:
        yield from _report_materialisation(context, refresh, name)
        yield from _report_checks(context, refresh, name)
    # Dagster marks every unmaterialised asset of a failed run as failed, and caches that until the
    # asset materialises. One that the study lacks never does, so its cached status is dropped.
    if absent := selected - refresh.plan.steps.keys():
        context.instance.wipe_asset_cached_status([dg.AssetKey(name) for name in absent])
    raise_first_error(refresh)


def _report_materialisation(
    context: dg.AssetExecutionContext, refresh: Refresh, name: str
) -> Iterator[dg.MaterializeResult[None]]:
    output = refresh.outputs[name]
    metadata = describe_output(output, context.run.run_id)
    if other_studies := refresh.plan.steps[name].other_studies:
        metadata[OTHER_STUDIES] = list(other_studies)
    if dg.AssetKey(name) in context.selected_asset_keys:
        version = dg.DataVersion(output.fingerprint)
        yield dg.MaterializeResult(asset_key=name, data_version=version, metadata=metadata)
    elif not metadata["reused"]:  # an outdated ancestor, which had to run though it is not selected
        event = dg.AssetMaterialization(name, partition=refresh.plan.key, metadata=metadata)
        context.log_event(event)


def _report_checks(
    context: dg.AssetExecutionContext, refresh: Refresh, name: str
) -> Iterator[dg.AssetCheckResult]:
    for check_name, check in refresh.outputs[name].checks.items():
        if dg.AssetCheckKey(dg.AssetKey(name), check_name) in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                asset_key=name,
                check_name=check_name,
                passed=check.passed,
                description=check.detail,
                severity=dg.AssetCheckSeverity.WARN,
            )


OTHER_STUDY_ASSETS = _build_other_study_specs()
study_job = dg.define_asset_job(
    STUDY_JOB,
    [refresh_study],
    description="Bring one study up to date, and publish it in one snapshot.",
)
