"""Discover every analysis under `pipelines.analyses`, and sort them into running order."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from importlib import import_module
from pkgutil import walk_packages
from typing import Any

import pipelines.analyses
from pipelines.engine.code_digest import compute_code_digest
from pipelines.framework.analysis import Analysis, Dependency

ROOT_ANALYSIS = "study"  # every study runs it, and it fails when the study file is invalid


def _discover_analyses() -> dict[str, Analysis[Any]]:
    analyses: dict[str, Analysis[Any]] = {}
    for module in walk_packages(pipelines.analyses.__path__, "pipelines.analyses."):
        analysis = getattr(import_module(module.name), "ANALYSIS", None)
        if analysis and analyses.setdefault(analysis.name, analysis) is not analysis:
            raise ValueError(f"{module.name} repeats the analysis name {analysis.name!r}.")
    return dict(sorted(analyses.items(), key=lambda item: (item[1].order, item[0])))


def _expand_kinds(
    dependencies: Iterable[Dependency], analyses: Mapping[str, Analysis[Any]]
) -> list[str]:
    names: list[str] = []
    for dependency in dependencies:
        if isinstance(dependency, str):
            names.append(dependency)
        else:
            names += [
                name
                for name, analysis in analyses.items()
                if any(provider.kind == dependency for provider in analysis.provides)
            ]
    return list(dict.fromkeys(names))


def sort_analyses(analyses: Mapping[str, Analysis[Any]]) -> dict[str, Analysis[Any]]:
    """Return `analyses` in their given order, except that each follows its dependencies.

    Raises:
        ValueError: If an analysis depends on an unknown name, or indirectly on itself.
    """
    graph = {name: _expand_kinds(item.dependencies, analyses) for name, item in analyses.items()}
    TopologicalSorter(graph).prepare()  # raises CycleError, which is a ValueError
    ordered: dict[str, Analysis[Any]] = {}

    def visit_analysis(name: str) -> None:
        for dependency in graph[name]:
            if dependency not in analyses:
                raise ValueError(f"The analysis {name!r} depends on the unknown {dependency!r}.")
            if dependency not in ordered:
                visit_analysis(dependency)
        ordered[name] = analyses[name]

    for name in analyses:
        visit_analysis(name)
    return ordered


ANALYSES = sort_analyses(_discover_analyses())
PROVIDERS = {name: analysis.provides for name, analysis in ANALYSES.items()}
_PROVIDING_ANALYSES = {name: analysis for name, analysis in ANALYSES.items() if analysis.provides}


def resolve_names(dependencies: Iterable[Dependency]) -> list[str]:
    """Return `dependencies` as analysis names, with each kind replaced by its providers."""
    return _expand_kinds(dependencies, _PROVIDING_ANALYSES)


def get_code_version(name: str) -> str:
    """Return the digest of the code that decides the results of the analysis `name`."""
    return compute_code_digest(ANALYSES[name].entry_points)
