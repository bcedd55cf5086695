"""Replication of interactions, their meta-analysis, and the evidence views."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame
from warehouse.workspace.layout import CROSS_STUDY_KEY

VARIANTS = build_variant_frame(240)


def simulate_cohort(seed, sample_count=400):
    """Return dosages and a trait with a v10 x v100 interaction. v11 is nearly v10, flipped."""
    rng = np.random.default_rng(seed)
    dosages = simulate_chromosome(rng, 240, sample_count, correlation=0.2, maf=(0.3, 0.5))
    dosages[11, 8:] = 2 - dosages[10, 8:]
    first, second = dosages[[10, 100]] - 0.8
    return dosages, first + second + 1.5 * first * second + rng.normal(size=sample_count)


def add_study(lab, key, dosages, values, *, trait="size", variants=VARIANTS, **sections):
    """Every study numbers its samples from 0, so equal IDs do not mean the same individual."""
    sample_ids = pd.Index([f"SECRET{index}" for index in range(len(values))], name="id")
    directory = lab.studies_directory
    write_bed(directory / key, variants, sample_ids, [dosages])
    pd.DataFrame({trait: values}, sample_ids).to_csv(directory / f"{key}.csv")
    (directory / "genes.bed").write_text("1\t10000\t13000\tTtn\n2\t99000\t104000\tCCDC141\n")
    files = {"genotypes": f"{key}.bed", "phenotypes": f"{key}.csv", "genes": "genes.bed"}
    lab.write_study(key, **files | {"build": "hg19"} | sections)


def add_every_kind_of_study(lab):
    """Add the discovery study `a`, and one study for each way in which another can differ."""
    discovery, second, third = simulate_cohort(0), simulate_cohort(1), simulate_cohort(2)
    searches = {"iform": {}, "gwas": {"model": "linear"}}
    add_study(lab, "a", *discovery, **searches)
    add_study(lab, "copy", discovery[0][:, ::-1], discovery[1][::-1], **searches)

    swapped_variants, swapped_dosages = VARIANTS.copy(), second[0].copy()
    swapped_variants.loc[100, ["effect_allele", "other_allele"]] = "C", "T"
    swapped_dosages[100] = 2 - swapped_dosages[100]
    add_study(
        lab,
        "swapped",
        swapped_dosages,
        second[1],
        trait="Length",
        variants=swapped_variants,
        build="GRCh37",
        aliases={"Length": "SIZE"},
    )
    mixed = (
        np.hstack([old[..., :100], new[..., :300]])
        for old, new in zip(discovery, second, strict=True)
    )
    add_study(lab, "part", *mixed)
    is_typed = np.arange(240) != 10
    add_study(lab, "proxy", third[0][is_typed], 100 * third[1], variants=VARIANTS[is_typed])
    add_study(lab, "absent", third[0][12:], third[1], variants=VARIANTS[12:])
    dosages, values = simulate_cohort(3)
    add_study(lab, "opposite", dosages, -values)
    add_study(lab, "elsewhere", *second, build="GRCh38")
    add_study(lab, "unrelated", *second, trait="other", build="other")


def assert_replication_outcomes(lab):
    rows = lab.query_frame("FROM replications WHERE study = 'a'").set_index("replication_study")
    expected = {"swapped": True, "part": True, "proxy": True}
    assert rows["replicated"].dropna().to_dict() == expected
    effects = rows.loc[["swapped", "part", "proxy"], "beta"].tolist()
    assert effects == pytest.approx([1.5, 1.5, 150], rel=0.25)
    assert (rows.loc["part", "n"], rows.loc["part", "n_left_out"]) == (300, 100)
    assert list(rows.loc["proxy", "variants"]) == ["v11", "v100"]
    assert rows.loc["proxy", "proxy_r2"] > 0.9
    reasons = {
        "copy": "same samples",
        "absent": "no LD proxy",
        "elsewhere": "builds",
        "opposite": "opposite direction",
    }
    for study, reason in reasons.items():
        assert reason in rows.loc[study, "reason"]
    assert "unrelated" not in rows.index


def assert_steps_are_per_study(lab):
    names = [name for (name,) in lab.query_rows("SELECT name FROM comparisons")]
    assert len(names) == 7 + 2 + 8 + 2 + 1  # in the order of `COMPARISONS`, and not 28 pairs


def assert_pooled_evidence(lab):
    # `part` shares samples with `swapped`, and `proxy` is in other units.
    query = "SELECT studies, i2 < 0.9 FROM meta_interactions WHERE study = 'a' AND scope = 'all'"
    assert lab.query_rows(query) == [(["a", "swapped"], True)]
    reasons = dict(
        lab.query_rows("SELECT other_study, reason FROM meta_exclusions WHERE study = 'a'")
    )
    assert reasons.keys() == {"part", "proxy"}
    assert "shares samples" in reasons["part"]
    assert "other units" in reasons["proxy"]
    query = 'SELECT other_study, "overlaps" FROM meta_studies ORDER BY 1'
    assert lab.query_rows(query) == [("a", None), ("copy", "a")]
    counts = "n_studies, n_cohorts, n_replicated, n_failed, n_untestable, n_published > 0"
    query = f"SELECT pair, {counts} FROM pair_evidence"
    assert lab.query_rows(query) == [("CCDC141 × TTN", 2, 1, 2, 0, 5, True)]
    query = "SELECT n_studies, n_cohorts FROM gene_evidence WHERE gene = 'TTN'"
    assert lab.query_rows(query) == [(2, 1)]


def assert_only_affected_comparisons_rerun(lab):
    fresh_query = "SELECT name, run_id FROM comparisons WHERE state = 'fresh'"
    previous_run_ids = dict(lab.query_rows(fresh_query))
    add_study(lab, "opposite", *simulate_cohort(3))
    lab.edit_study("swapped", title="Only renamed")
    assert lab.refresh_without_dagster("opposite") == lab.refresh_without_dagster("swapped") == []
    stale = set(lab.query_frame("FROM comparisons WHERE state = 'stale'")["name"])
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    run_ids = dict(lab.query_rows(fresh_query))
    rerun = {name for name in previous_run_ids if previous_run_ids[name] != run_ids.get(name)}
    assert rerun == stale
    assert stale >= {"replication: opposite", "interactions: a", "interactions: copy"}
    assert not {name for name in stale if name.startswith("replication")} - {
        "replication: opposite"
    }


def assert_rows_follow_their_studies(lab):
    path = lab.root / "export.duckdb"
    lab.run_command("export", path, "a", "part")
    with duckdb.connect(path, read_only=True) as export:
        assert export.sql("SELECT replication_study FROM replications").fetchall() == [("part",)]
        assert export.sql("SELECT n_replicated FROM pair_evidence").fetchall() == [(1,)]
    (lab.studies_directory / "part.csv").write_text("broken")
    assert lab.refresh_without_dagster("part")
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    query = "SELECT count(*) FROM replications WHERE replication_study = 'part'"
    assert lab.query_rows(query) == [(2,)]
    (lab.studies_directory / "copy.csv").write_text("broken")
    assert lab.refresh_without_dagster("copy")
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    assert lab.query_rows("SELECT state FROM comparisons WHERE name LIKE 'assoc%'") == [("stale",)]
    lab.run_command("drop", "copy")  # a discovery study, whose tests share a step with those of `a`
    assert lab.query_rows("SELECT DISTINCT study FROM replications") == [("a",)]
    lab.run_command("drop", "part")
    for table in ("replications", "study_overlaps", "meta_interactions", "comparisons"):
        assert "part" not in str(lab.query_rows(f"SELECT * EXCLUDE (run_id) FROM {table}"))


def test_each_kind_of_other_study_gets_its_own_outcome(lab):
    lab.write_settings(across={"posteriors": 0})
    add_every_kind_of_study(lab)
    for key in sorted(path.stem for path in lab.studies_directory.glob("*.yaml")):
        assert lab.refresh_without_dagster(key) == []
    assert "Across studies" in lab.run_command("refresh")
    assert_replication_outcomes(lab)
    assert_steps_are_per_study(lab)
    assert_pooled_evidence(lab)
    assert_only_affected_comparisons_rerun(lab)
    assert_rows_follow_their_studies(lab)


def test_verdicts_and_replication_use_the_covariates_that_the_search_chose(lab):
    """`collider` nearly equals the trait, and is missing in the samples that `b` shares."""
    lab.write_settings(across={"posteriors": 0})
    discovery, other = simulate_cohort(0), simulate_cohort(1)
    mixed = [np.hstack([a[..., :100], b[..., :300]]) for a, b in zip(discovery, other, strict=True)]
    search = {"iform": {"covariates": []}}
    for key, (dosages, values), sections in (("a", discovery, search), ("b", mixed, {})):
        collider = values + np.random.default_rng(2).normal(0, 0.01, 400)
        collider[:100] = np.nan
        covariates = pd.DataFrame({"collider": collider}).rename("SECRET{}".format)
        covariates.to_csv(lab.studies_directory / f"{key}_c.csv", index_label="id")
        add_study(lab, key, dosages, values, covariates=f"{key}_c.csv", **sections)
        assert lab.refresh_without_dagster(key) == []
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    effect = pytest.approx(1.5, rel=0.25)
    rows = lab.query_rows("SELECT verdict, n, beta, covariates FROM interactions")
    assert rows == [("supported", 400, effect, [])]
    rows = lab.query_rows("SELECT replicated, n, n_left_out, beta FROM replications")
    assert rows == [(True, 300, 100, effect)]


def test_half_of_the_yeast_cross_replicates_the_other_and_a_shuffled_copy_does_not(lab, data):
    lab.write_settings(across={"posteriors": 0})
    directory = data / "yeast-bloom2013"
    traits = pd.read_csv(directory / "BYxRM_PhenoData.txt.gz", sep="\t", index_col=0)[["Maltose"]]
    shuffled = traits[1::2].sample(frac=1, random_state=0).set_axis(traits.index[1::2])
    genotypes = {
        "file": str(directory / "BYxRM_GenoData.txt.gz"),
        "format": "matrix",
        "codes": {"B": 0, "R": 1},
        "map": str(directory / "markers.tsv"),
    }
    for key, rows in {"first": traits[::2], "second": traits[1::2], "shuffled": shuffled}.items():
        rows.rename_axis("id").to_csv(lab.studies_directory / f"{key}.csv")
        search = {"iform": {}} if key == "first" else {}
        lab.write_study(
            key, build="sacCer3", genotypes=genotypes, phenotypes=f"{key}.csv", **search
        )
        assert lab.refresh_without_dagster(key) == []
    assert lab.refresh_without_dagster(CROSS_STUDY_KEY) == []
    query = "SELECT n_shared FROM study_overlaps WHERE study = 'first'"
    assert lab.query_rows(query) == [(0,), (0,)]
    query = """SELECT replication_study, replicated, n_left_out <= 5
               FROM replications JOIN interactions USING (study, interaction_id)
               WHERE positions::TEXT LIKE '%7:%11:%'"""
    assert sorted(lab.query_rows(query)) == [("second", True, True), ("shuffled", False, True)]


def test_published_findings_have_their_citations(lab):
    papers = lab.query_frame("SELECT paper, citation, count(*) AS n FROM published GROUP BY ALL")
    assert (len(papers), papers["n"].sum()) == (5, 128)


@pytest.mark.parametrize("gene", ["zgc:158463", "lncRNA:CR43144", "mt:CoI"])
def test_a_gene_with_a_colon_has_evidence_and_a_position_has_none(lab, gene):
    (lab.studies_directory / "genes.bed").write_text(f"1\t9000\t12000\t{gene}\n")
    lab.add_simulated_study("one", genes="genes.bed")
    assert lab.refresh_without_dagster("one") == []
    assert lab.query_rows("SELECT gene, n_supported FROM gene_evidence") == [(gene.upper(), 1)]
