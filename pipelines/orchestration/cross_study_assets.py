"""One asset per kind of cross-study comparison, and the job that materialises them."""

from collections.abc import Iterator

import dagster as dg

from pipelines.cross_study.comparison import Comparison
from pipelines.engine.code_digest import compute_code_digest, compute_digest
from pipelines.engine.cross_study_plan import COMPARISONS, get_step_kind
from pipelines.engine.plan import RefreshPlan
from pipelines.engine.registry import resolve_names
from pipelines.orchestration.metadata import describe_tables
from pipelines.orchestration.runs import WORKSPACE_RESOURCE, raise_first_error, run_refresh
from warehouse.workspace.layout import CROSS_STUDY_KEY

CROSS_STUDY_JOB = "compare"


def _build_asset_spec(comparison: Comparison) -> dg.AssetSpec:
    dependencies = resolve_names(comparison.analyses)
    dependencies += [upstream.asset_name for upstream in comparison.upstream]
    return dg.AssetSpec(
        comparison.asset_name,
        description=comparison.description,
        group_name="across_studies",
        kinds={"duckdb"},
        deps=dependencies,
        code_version=compute_code_digest([comparison.run]),
        skippable=True,
    )


@dg.multi_asset(
    specs=[_build_asset_spec(comparison) for comparison in COMPARISONS],
    required_resource_keys={WORKSPACE_RESOURCE},
    can_subset=True,
)
def compare_studies(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
    """Run the selected comparisons where studies changed, and publish them in one snapshot."""
    asset_names = {
        comparison.kind: comparison.asset_name
        for comparison in COMPARISONS
        if dg.AssetKey(comparison.asset_name) in context.selected_asset_keys
    }

    def select_steps(plan: RefreshPlan) -> list[str]:
        return [name for name in plan.steps if get_step_kind(name) in asset_names]

    refresh = run_refresh(context, CROSS_STUDY_KEY, select_steps)
    for kind, asset_name in asset_names.items():
        names = [name for name in refresh.plan.steps if get_step_kind(name) == kind]
        if not names or not refresh.outputs.keys() >= set(names):
            continue  # no study calls for this kind, or one of its steps failed
        outputs = [refresh.outputs[name] for name in names]
        computed_count = sum(output.run.run_id == context.run.run_id for output in outputs)
        counts = {"comparisons": len(outputs), "computed": computed_count}
        yield dg.MaterializeResult(
            asset_key=asset_name,
            data_version=dg.DataVersion(compute_digest([output.fingerprint for output in outputs])),
            metadata=describe_tables(outputs) | counts,
        )
    raise_first_error(refresh)


cross_study_job = dg.define_asset_job(
    CROSS_STUDY_JOB,
    [compare_studies],
    description="Replicate and pool what the studies have published.",
)
