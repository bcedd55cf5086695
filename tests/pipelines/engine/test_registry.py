"""Discovery and ordering of analyses."""

import subprocess
import sys
from dataclasses import replace

import pytest

from pipelines.engine.code_digest import find_covered_definitions
from pipelines.engine.registry import ANALYSES, resolve_names, sort_analyses
from pipelines.framework.kinds import ASSOCIATIONS, INTERACTION_CANDIDATES, LEAD_VARIANTS, TRAITS


def test_each_kind_resolves_to_its_providers():
    assert resolve_names([TRAITS]) == ["phenotypes", "growth", "regle", "lv_mass"]
    assert resolve_names([ASSOCIATIONS, "gwas"]) == ["gwas", "sumstats"]
    assert resolve_names([INTERACTION_CANDIDATES]) == [
        "qtl",
        "pairwise",
        "iform",
        "losirf",
        "hypotheses",
        "imported_interactions",
    ]
    assert resolve_names([LEAD_VARIANTS]) == ["qtl_loci", "losirf", "verdicts"]


def test_discovering_the_analyses_imports_no_slow_library():
    script = "import sys, pipelines.engine.registry; print(*sys.modules)"
    imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow_modules = {"scipy.stats", "scipy.optimize", "scipy.interpolate", "scipy.sparse.csgraph"}
    slow_modules |= {"sklearn", "statsmodels", "torch", "pymc", "matplotlib", "plotly", "dagster"}
    assert slow_modules.intersection(imported_modules) == set()


def test_a_late_provider_still_runs_before_its_consumer():
    late = replace(ANALYSES["iform"], name="late")
    names = list(sort_analyses(ANALYSES | {"late": late}))
    assert names.index("late") == names.index("verdicts") - 1


@pytest.mark.parametrize(("dependency", "message"), [("loci", "cycle"), ("gwass", "'gwass'")])
def test_a_cyclic_or_unknown_dependency_is_refused(dependency, message):
    broken = replace(ANALYSES["gwas"], requires=(dependency,))
    with pytest.raises(ValueError, match=message):
        sort_analyses(ANALYSES | {"gwas": broken})


def test_a_methods_code_enters_only_its_own_fingerprint():
    covering = [
        name
        for name, analysis in ANALYSES.items()
        if "compute.iform.search" in dict(find_covered_definitions(analysis.entry_points))
    ]
    assert covering == ["iform"]
