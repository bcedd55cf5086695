"""The `finemap` analysis and colocalisation, through study files."""

import shutil

import numpy as np
import pandas as pd
import pytest

from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed
from testing.pages import get_page_text, render_page
from testing.studies.cohorts import build_variant_frame
from testing.workspace import WorkspaceDriver

MEMBERS = """
    SELECT list(variant) FROM finemap_variants WHERE study = ? AND trait = ? AND credible_set > 0
    GROUP BY lead_variant, credible_set ORDER BY min(pos)
"""
IMPORT = {"sumstats": {"trait": "z", "file": "z.txt"}, "ld_reference": "own", "build": "GRCh37"}


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """`y` has the causal variants v40 and v45, `opposite` has v45, and `apart` has v60."""
    lab, rng = WorkspaceDriver(tmp_path_factory.mktemp("finemap")), np.random.default_rng(0)
    dosages = simulate_chromosome(rng, 300, 1200, correlation=0.85, maf=(0.2, 0.5))
    dosages[41] = dosages[40]
    noise = rng.normal(size=(3, 1200))
    y = 0.7 * dosages[40] + 0.6 * dosages[45] + noise[0]
    traits = {
        "y": y,
        "disease": (y > 1.2).astype(int),
        "opposite": noise[1] - 0.7 * dosages[45],
        "apart": noise[2] + 0.7 * dosages[60],
    }
    sample_ids = pd.Index([f"s{index}" for index in range(1200)], name="sample")
    write_bed(lab.studies_directory / "g", build_variant_frame(300), sample_ids, [dosages])
    pd.DataFrame(traits, sample_ids).to_csv(lab.studies_directory / "y.csv")
    inputs = {"genotypes": "g.bed", "phenotypes": "y.csv", "build": "GRCh37"}
    lab.write_study("own", **inputs, gwas={"model": "linear"}, finemap={}, disclosure_control=True)
    assert lab.refresh_without_dagster("own") == []
    rows = lab.query_private_frame("FROM private.exact_associations WHERE trait = 'y'")
    rows = rows[
        ["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf", "n", "beta", "se"]
    ]
    swapped = rows.assign(
        effect_allele="C", other_allele="T", eaf=1 - rows["eaf"], beta=-rows["beta"]
    )
    rows.mask(rows["variant"] == "v45", swapped).to_csv(
        lab.studies_directory / "z.txt", index=False
    )
    lab.write_study("import", **IMPORT, finemap={}, joint={})
    lab.run_command("refresh")
    return lab


@pytest.fixture
def copied(mapped, tmp_path):
    return WorkspaceDriver(shutil.copytree(mapped.root, tmp_path / "lab", symlinks=True))


@pytest.mark.parametrize("key", [("own", "y"), ("own", "disease"), ("import", "z")])
def test_each_causal_variant_has_a_set_with_its_perfect_proxies(mapped, key):
    sets = [sorted(members) for (members,) in mapped.query_rows(MEMBERS, *key)]
    assert sets == [["v40", "v41"], ["v45"]]
    query = "SELECT pip FROM finemap_variants WHERE study = ? AND trait = ? AND variant = 'v41'"
    assert mapped.query_rows(query, *key)[0][0] == pytest.approx(0.5, abs=0.02)


def test_signals_colocalise_with_their_direction_whichever_allele_is_reported(copied):
    query = """
        SELECT other_study, other_trait, variant, direction FROM trait_colocalisations
        WHERE study = 'own' AND trait = 'opposite' AND pp_h4 > 0.9 ORDER BY ALL
    """
    expected = [("import", "z", "v45", -1), ("own", "disease", "v45", -1), ("own", "y", "v45", -1)]
    assert copied.query_rows(query) == expected
    apart = copied.query_frame("FROM trait_colocalisations WHERE trait = 'apart'")
    assert len(apart) == 7
    assert apart["pp_h3"].min() > 0.95
    copied.run_command("drop", "import")
    assert copied.query_rows(query) == expected[1:]


def test_statistics_that_contradict_the_reference_give_no_sets_and_no_joint_signals(copied):
    path = copied.studies_directory / "z.txt"
    rows = pd.read_csv(path)
    rows.loc[rows["variant"] == "v41", "beta"] *= -1
    rows.to_csv(path, index=False)
    assert copied.refresh_without_dagster("import") == []
    ((reason,),) = copied.query_rows("SELECT reason FROM finemap_loci WHERE study = 'import'")
    assert "LD reference does not fit" in reason
    assert copied.query_rows("FROM finemap_variants WHERE study = 'import'") == []
    page = render_page(copied.root, "region", study="import", trait="z")
    assert "LD reference does not fit" in get_page_text(page)
    assert copied.query_rows("SELECT count(*) FROM signals WHERE study = 'import'") == [(1,)]

    copied.edit_study("import", ld_reference=None, joint=None)
    assert copied.refresh_without_dagster("import") == []
    ((reason,),) = copied.query_rows("SELECT reason FROM finemap_loci WHERE study = 'import'")
    assert "no `ld_reference`" in reason


def test_statistics_without_frequencies_give_sets_only_with_same_ancestry(copied):
    path = copied.studies_directory / "z.txt"
    pd.read_csv(path).drop(columns="eaf").to_csv(path, index=False)
    copied.edit_study("import", joint=None)
    assert copied.refresh_without_dagster("import") == []
    ((reason,),) = copied.query_rows("SELECT reason FROM finemap_loci WHERE study = 'import'")
    assert "`same_ancestry`" in reason
    assert copied.query_rows(MEMBERS, "import", "z") == []

    copied.edit_study("import", finemap={"same_ancestry": True})
    assert copied.refresh_without_dagster("import") == []
    assert len(copied.query_rows(MEMBERS, "import", "z")) == 2


def test_imported_sets_need_no_reference_and_colocalise(copied):
    path = copied.studies_directory / "sets.tsv"
    path.write_text(
        "SNP\tPIP\tCREDIBLE_SET\nv40\t0.6\t1\nv41\t0.38\t1\nv45\t0.99\t2\nv46\t0.01\t0\n"
    )
    finemap = {"imported": {"trait": "z", "file": "sets.tsv"}}
    copied.edit_study("import", ld_reference=None, joint=None, finemap=finemap)
    copied.run_command("refresh")
    assert copied.query_rows(MEMBERS, "import", "z") == [(["v40", "v41"],), (["v45"],)]
    query = """
        SELECT variant, direction FROM trait_colocalisations
        WHERE study = 'import' AND other_trait = 'opposite' AND pp_h4 > 0.9
    """
    assert copied.query_rows(query) == [("v45", -1)]

    path.write_text("SNP\tPIP\tCREDIBLE_SET\nv40\t60\t1\n")
    assert "between 0 and 1" in str(copied.refresh_without_dagster("import")[0])
    path.write_text("SNP\tPIP\tCREDIBLE_SET\nrs1\t1\t1\n")
    assert "no variant of `sets.tsv`" in str(copied.refresh_without_dagster("import")[0])


def test_pages_show_the_sets_and_the_direction_of_colocalisation(mapped):
    for path in ("finemap", "region"):
        page = render_page(mapped.root, path, study="own", trait="opposite")
        cells = {cell for table in page.dataframe for cell in table.value.astype(str).stack()}
        assert {"v45", "T lowers it", "lower y"} <= cells
