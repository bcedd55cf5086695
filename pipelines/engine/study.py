"""Study files: finding them, parsing them, and deciding which analyses each one runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from compute.genome.species import HUMAN, infer_species_name, make_genome_label
from pipelines.engine.registry import ANALYSES, ROOT_ANALYSIS, resolve_names
from pipelines.framework.analysis import Analysis
from pipelines.framework.settings import PARTIAL, SeededSettings
from warehouse.access.policy import ACCESS_KEY, EVERYONE, is_restricted
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel, load_yaml, suggest_closest_name
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import (
    MAX_DIRECTORY_NAME_LENGTH,
    Workspace,
    get_study_directory_name,
)

INVALID_KEY_MESSAGE = "this name is too long or holds a control character. Rename the study file."


def _collect_study_fields() -> dict[str, Any]:
    """Return every analysis's keys as optional fields. An empty section means its defaults."""
    fields: dict[str, Any] = {}
    for analysis in ANALYSES.values():
        for name, field in analysis.settings.model_fields.items():
            if PARTIAL in field.metadata or name in fields:
                continue
            annotation: Any = field.rebuild_annotation()
            if field.is_required():
                replace_none = BeforeValidator(lambda value: {} if value is None else value)
                fields[name] = (Annotated[annotation, replace_none], None)
            else:
                fields[name] = (annotation, field.default)
    return fields


StudyFile = create_model("StudyFile", __base__=SeededSettings, **_collect_study_fields())


@dataclass(frozen=True)
class CrossStudyInput:
    """An analysis's `CrossStudyDependency`, resolved for one study's settings.

    Attributes:
        analyses: The names of the other studies' analyses that it reads.
        study: The one study that it reads, or None for every other study.
        required_analysis: A study without this analysis is left out.
    """

    analyses: list[str]
    study: str | None
    required_analysis: str | None

    def accepts_study(self, key: str, available_analyses: Sequence[str]) -> bool:
        """Return whether it reads the study `key`, given that study's `available_analyses`."""
        return self.study in (None, key) and self.required_analysis in (None, *available_analyses)


@dataclass(frozen=True)
class Study:
    """A parsed study file.

    Attributes:
        key: The file's name without its extension.
        directory: The file's directory, which relative paths start from.
        settings: The settings of each analysis that runs, in running order.
        skipped: For each requested analysis that lacks an input, the reason.
    """

    key: str
    directory: Path
    settings: dict[str, ConfigModel]
    skipped: dict[str, str]

    @cached_property
    def cross_study_inputs(self) -> dict[str, CrossStudyInput]:
        """By analysis name, what it reads of other studies."""
        inputs = {}
        for name, settings in self.settings.items():
            declared = ANALYSES[name].cross_study
            if declared is None or (declared.is_enabled and not declared.is_enabled(settings)):
                continue
            inputs[name] = CrossStudyInput(
                analyses=resolve_names(declared.analyses),
                study=declared.get_study(settings) if declared.get_study else None,
                required_analysis=declared.required_analysis,
            )
        return inputs

    @property
    def species(self) -> str | None:
        """The species that `species` states or `build` implies, or None if neither does."""
        keys = dict(self.settings[ROOT_ANALYSIS])
        return keys["species"] or infer_species_name(keys["build"])

    @property
    def disclosure_control(self) -> bool | None:
        """Whether the study file asks for it, directly or by its species; None if it is silent."""
        stated: bool | None = dict(self.settings[ROOT_ANALYSIS])["disclosure_control"]
        return self.species == HUMAN if stated is None and self.species else stated

    @property
    def upstream_studies(self) -> list[str]:
        """The other studies that this one names."""
        return [source.study for source in self.cross_study_inputs.values() if source.study]

    @cached_property
    def ancestors(self) -> dict[str, list[str]]:
        """By analysis name, its direct and indirect dependencies, in running order."""
        ancestors: dict[str, list[str]] = {}
        for name in self.settings:
            parents = ancestors.keys() & resolve_names(ANALYSES[name].dependencies)
            reachable = parents.union(*(ancestors[parent] for parent in parents))
            ancestors[name] = [earlier for earlier in ancestors if earlier in reachable]
        return ancestors


def find_study_files(workspace: Workspace) -> Mapping[str, tuple[Path, ...]]:
    """Return `workspace`'s study files by key. `a.yaml` and `a.yml` share one key."""
    try:
        file_names = tuple(os.listdir(workspace.studies_directory))  # noqa: PTH208
    except FileNotFoundError:
        return {}
    return _group_files_by_key(workspace.studies_directory, file_names)


@lru_cache(maxsize=1)
def _group_files_by_key(
    directory: Path, file_names: tuple[str, ...]
) -> Mapping[str, tuple[Path, ...]]:
    files: dict[str, tuple[Path, ...]] = {}
    for file_name in sorted(file_names):
        path = directory / file_name
        if path.suffix.lower() in (".yaml", ".yml") and not file_name.startswith("."):
            files[path.stem] = (*files.get(path.stem, ()), path)
    return files


def is_valid_key(key: str) -> bool:
    """Return whether `key` can name a study's directories and its Dagster partition."""
    return key.isprintable() and len(get_study_directory_name(key)) <= MAX_DIRECTORY_NAME_LENGTH


def select_studies(requested: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return the `requested` study keys, which must be `known`; or all known keys if none."""
    for key in requested:
        if key not in known:
            raise InterlociError(f"There is no study `{key}`.{suggest_closest_name(key, known)}")
    return list(dict.fromkeys(requested or known))


def load_study(workspace: Workspace, key: str) -> Study:
    """Parse the study file `key` of `workspace`, and decide which analyses it runs.

    Raises:
        InterlociError: If the file is missing, repeated or invalid, names an unknown study, or has
            lost its `access` key.
    """
    study_files = find_study_files(workspace)
    paths = study_files.get(key, ())
    if not paths:
        raise InterlociError(f"There is no file studies/{key}.yaml.")
    label = f"studies/{paths[0].name}"
    if len(paths) > 1:
        raise InterlociError(f"{label} and {paths[1].name} name the same study. Rename one.")
    study = Study(key, paths[0].parent, *_select_analyses(_read_sections(paths[0], label)))
    if ACCESS_KEY not in study.settings and is_restricted(read_published_manifest(workspace), key):
        raise InterlociError(
            f"{label} has no `{ACCESS_KEY}`, but the published study is restricted. Restore the "
            f"key; or, to open the study, write `{ACCESS_KEY}: {EVERYONE}`."
        )
    for upstream_study in study.upstream_studies:
        other_keys = [other for other in study_files if other != key]
        if upstream_study not in other_keys:
            suggestion = suggest_closest_name(upstream_study, other_keys)
            raise InterlociError(
                f"{label}: there is no other study `{upstream_study}`.{suggestion}"
            )
    return study


def _read_sections(path: Path, label: str) -> dict[str, Any]:
    """Return the keys that a study file sets, and those that they imply."""
    parsed = load_yaml(path, StudyFile, label=label)
    sections = {name: getattr(parsed, name) for name in parsed.model_fields_set}
    if not sections:
        raise InterlociError(f"{label} is empty. Give it at least a `title`.")
    species, build_species = sections.get("species"), infer_species_name(sections.get("build"))
    if species and build_species and species != build_species:
        raise InterlociError(
            f"{label}: `species` is {species}, but `build` {sections['build']} is a "
            f"{build_species} build. Correct one of them."
        )
    for analysis in ANALYSES.values():
        if analysis.get_implied_keys:
            sections = analysis.get_implied_keys(sections, path.parent) | sections
    return sections


def _select_analyses(sections: dict[str, Any]) -> tuple[dict[str, ConfigModel], dict[str, str]]:
    """Return the settings of the analyses that run, and the reasons for those that cannot."""
    settings: dict[str, ConfigModel] = {}
    skipped: dict[str, str] = {}
    for name, analysis in ANALYSES.items():
        if analysis.trigger_keys and not sections.keys() & resolve_names(analysis.trigger_keys):
            continue
        missing = _find_missing_dependency(analysis, settings)
        if missing is None:
            settings[name] = _build_settings(analysis, sections)
            continue
        # `loci` follows `gwas` unasked, so it is not reported when `gwas` already is.
        follows_skipped_analysis = skipped.keys() & resolve_names(analysis.requires_any)
        if name in sections or not follows_skipped_analysis:
            missing_key = resolve_names(ANALYSES[missing].trigger_keys)[0]
            skipped[name] = skipped.get(missing, f"the study has no `{missing_key}`")
    return settings, skipped


def _build_settings(analysis: Analysis[Any], sections: dict[str, Any]) -> ConfigModel:
    """Return an analysis's settings. Its `build` is the genome label, which has the species too."""
    if analysis.name != ROOT_ANALYSIS and sections.get("species"):
        genome_label = make_genome_label(sections.get("build"), sections["species"])
        sections = sections | {"build": genome_label}
    declared_keys = sections.keys() & analysis.settings.model_fields.keys()
    return analysis.settings(**{key: sections[key] for key in declared_keys})


def _find_missing_dependency(analysis: Analysis[Any], running: Mapping[str, Any]) -> str | None:
    for name in analysis.requires:
        if name not in running:
            return name
    alternatives = resolve_names(analysis.requires_any)
    if alternatives and not running.keys() & alternatives:
        return alternatives[0]
    return None
