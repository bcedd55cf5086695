"""The part of a unit's fingerprint that all units of an analysis share."""

from collections.abc import Mapping
from typing import Any

from pipelines.engine.code_digest import compute_digest
from pipelines.engine.plan import RefreshPlan
from pipelines.engine.registry import ANALYSES, resolve_names
from pipelines.framework.analysis import UnitScope
from pipelines.framework.settings import iter_input_files, omit_settings
from pipelines.readers.files import InputFile
from warehouse.common.yaml_files import ConfigModel
from warehouse.storage.manifest import OutputRecord, RunRecord

# A batch's run lists at most this many inputs, or a manifest would grow with the square of them.
_MAX_BATCH_INPUTS = 100


def has_units(plan: RefreshPlan, name: str) -> bool:
    """Return whether the step `name` of `plan` declares a `UnitScope`."""
    return plan.study is not None and ANALYSES[name].units is not None


def list_shared_files(plan: RefreshPlan, name: str) -> list[InputFile]:
    """Return the files that the settings of the step `name` of `plan` name outside its units."""
    settings = _get_shared_settings(plan, name)
    return list(iter_input_files(settings, plan.workspace.studies_directory))


def compute_shared_fingerprint(
    plan: RefreshPlan, name: str, outputs: Mapping[str, OutputRecord], *, is_protected: bool
) -> str:
    """Return a digest of a step's settings, files and ancestors outside its `UnitScope`.

    Args:
        plan: A study's plan.
        name: The step.
        outputs: The current output of each of its ancestors.
        is_protected: Whether it has a disclosure policy, which an ancestor in the scope can decide.
    """
    step, scoped_ancestors = plan.steps[name], resolve_names(_get_scope(name).dependencies)
    upstream = {
        source: outputs[source].fingerprint if source in step.ancestors else fingerprint
        for source, fingerprint in step.upstream_fingerprints.items()
        if source not in scoped_ancestors
    }
    hashes = {
        file.label: step.input_hashes.get(file.label) for file in list_shared_files(plan, name)
    }
    return compute_digest([_dump_shared_settings(plan, name), hashes, upstream, is_protected])


def compute_unit_code_version(plan: RefreshPlan, name: str) -> str:
    """Return a digest of the code of the step `name`, and of the ancestors that its scope names."""
    named = [source for source in _get_scope(name).dependencies if isinstance(source, str)]
    steps = [plan.steps[source] for source in (name, *named) if source in plan.steps]
    return compute_digest([step.code_version for step in steps])


def create_batch_run(plan: RefreshPlan, name: str, run: RunRecord) -> RunRecord:
    """Return the `run` of the step `name` of `plan`, as its new batches record it."""
    if len(run.input_hashes) <= _MAX_BATCH_INPUTS:
        return run
    return run.model_copy(
        update={"settings": _dump_shared_settings(plan, name), "input_hashes": {}}
    )


def _get_scope(name: str) -> UnitScope:
    return ANALYSES[name].units or UnitScope()


def _get_shared_settings(plan: RefreshPlan, name: str) -> ConfigModel:
    return omit_settings(plan.steps[name].settings, _get_scope(name).settings)


def _dump_shared_settings(plan: RefreshPlan, name: str) -> dict[str, Any]:
    return _get_shared_settings(plan, name).model_dump(mode="json", warnings=False)
