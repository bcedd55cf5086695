"""The declaration of an analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeAlias

from pipelines.framework.context import AnalysisContext, SettingsT, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.outputs import OutputKind, Provider

# An analysis by name, or every analysis that provides a kind of output.
Dependency: TypeAlias = str | OutputKind[Any]


@dataclass(frozen=True)
class CrossStudyDependency(Generic[SettingsT]):
    """Fresh outputs of other studies that an analysis reads. They enter its fingerprint.

    Attributes:
        analyses: The other studies' analyses to read.
        get_study: Returns the one study that the settings name. The default is every other study.
        required_analysis: A study is left out unless this analysis of it is fresh.
        is_enabled: Whether the settings read other studies at all. The default is that they do.
    """

    analyses: tuple[Dependency, ...]
    get_study: Callable[[SettingsT], str | None] | None = None
    required_analysis: str | None = None
    is_enabled: Callable[[SettingsT], bool] | None = None


@dataclass(frozen=True)
class UnitScope:
    """The inputs that an analysis digests unit by unit, when it calls `compute_units`.

    A change to one of them recomputes only the units whose digest changes. A change to any other
    input recomputes every unit.

    Attributes:
        settings: Study keys, as dotted paths, together with the files that they name.
        dependencies: Ancestors. The code of one that is given by name still counts for every unit.
    """

    settings: tuple[str, ...] = ()
    dependencies: tuple[Dependency, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[SettingsT]):
    """One step of a study: the unit of fingerprinting and failure, and one Dagster asset.

    A module under `pipelines.analyses` registers one by assigning it to `ANALYSIS`. Its fingerprint
    covers its settings, the files that they name, its code, and its dependencies' fingerprints.

    Attributes:
        name: The name in `interloci status` and Dagster. A method's is its study key.
        description: What it stores, for Dagster's UI.
        settings: A model whose fields are the study file's top-level keys that it reads.
        run: Computes and stores the results. It can return a dataclass of small public values,
            which becomes its metadata; fields named like a column of `studies` fill that column.
        validate: Reads and reports on the inputs for `interloci check`.
        estimate_cpu_seconds: Returns the CPU time of `run`, to within a factor of about three,
            given the settings and the study's size. The default is the time to read its files.
        trigger_keys: It runs when the study has one of these keys, or always if there are none.
        requires: Analyses that must all run, or this one is skipped.
        requires_any: Analyses of which at least one must run.
        optional_inputs: Analyses that it reads if they run.
        provides: The kinds of output that it provides.
        cross_study: What it reads of other studies.
        units: The scope of its units, if it reuses and fails trait by trait.
        is_shareable: Whether studies with the same input files and options store its output once.
            It must have no dependencies.
        checks: By name, the condition that each of its quality checks tests.
        group: Its group in Dagster's UI.
        get_implied_keys: Given a study's keys and directory, returns defaults for further keys.
        order: Sorts it among analyses that do not depend on each other. Where two analyses give
            a column of `studies`, the earlier one wins.
    """

    name: str
    description: str
    settings: type[SettingsT]
    run: Callable[[AnalysisContext[SettingsT]], Any]
    validate: Callable[[ValidationContext[SettingsT]], object] | None = None
    estimate_cpu_seconds: Callable[[SettingsT, StudySize], float] | None = None
    trigger_keys: tuple[Dependency, ...] = ()
    requires: tuple[str, ...] = ()
    requires_any: tuple[Dependency, ...] = ()
    optional_inputs: tuple[Dependency, ...] = ()
    provides: tuple[Provider[Any], ...] = ()
    cross_study: CrossStudyDependency[SettingsT] | None = None
    units: UnitScope | None = None
    is_shareable: bool = False
    checks: dict[str, str] = field(default_factory=dict)
    group: str = "analyses"
    get_implied_keys: Callable[[dict[str, Any], Path], dict[str, Any]] | None = None
    order: int = 1000

    @property
    def dependencies(self) -> tuple[Dependency, ...]:
        """Everything in the same study that it reads directly."""
        return *self.requires, *self.requires_any, *self.optional_inputs

    @property
    def entry_points(self) -> tuple[Callable[..., Any], ...]:
        """The code from which all that decides its results is reachable."""
        return self.run, self.settings, *(provider.load for provider in self.provides)
