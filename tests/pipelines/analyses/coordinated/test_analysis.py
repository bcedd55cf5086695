"""The `coordinated:` section, from a study file to its tables.

In the fixture `biobank`, `synergy` includes the product of the liver's and the heart's genetic
values, `additive` has no epistasis, and `few` is `additive` in 300 samples.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

from compute.simulation.genotypes import simulate_chromosome
from pipelines.analyses.coordinated.tissues import read_tissues
from pipelines.demo.plink_writer import write_bed
from pipelines.readers.annotations.intervals import AnnotationFile
from testing.simulations.coordinated import standardize_rows
from warehouse.common.errors import InterlociError


def read_enrichment_z(lab):
    """Return the z-scores of `synergy` in the workspace `lab`, by tissue and other tissue."""
    rows = lab.query_frame("FROM ce_tissues WHERE trait = 'synergy' AND NOT external")
    return rows.set_index(["tissue", "other_tissue"])["enrichment_z"]


def add_high_power_study(lab, key):
    """Write the `synergy` trait of `add_biobank_study`, with 10,000 samples and equal effects.

    Args:
        lab: The workspace.
        key: The study's key.
    """
    variants, _, _ = lab.add_biobank_study(key, pcs=0, permutations=0)
    rng, n_samples = np.random.default_rng(0), 10_000
    dosages = simulate_chromosome(rng, len(variants), n_samples, correlation=0, maf=(0.2, 0.5))
    beta = rng.choice([-0.11, 0.11], len(variants))
    effects = beta[:, None] * (dosages - dosages.mean(axis=1, keepdims=True))
    liver, heart = effects[0::4].sum(axis=0), effects[1::4].sum(axis=0)
    synergy = effects.sum(axis=0) + 2.5 * liver * heart + rng.normal(0, 0.6, n_samples)
    sample_ids = pd.Index([f"SECRET{index:04}" for index in range(n_samples)], name="sample")
    pd.DataFrame({"synergy": synergy}, sample_ids).to_csv(lab.studies_directory / f"{key}.csv")
    write_bed(lab.studies_directory / key, variants, sample_ids, [dosages])
    variants.assign(effect_weight=beta).to_csv(lab.studies_directory / "weights.csv", index=False)


def test_verdicts_power_and_fdr_match_the_simulation(biobank):
    rows = biobank.query_frame("FROM ce_traits").set_index("trait")
    assert rows["verdict"].drop("ill").to_dict() == {
        "synergy": "supported",
        "additive": "not_significant",
        "few": "underpowered",
    }
    assert rows["power"]["few"] < 0.3 < 0.9 < rows["power"]["additive"]
    np.testing.assert_allclose(
        rows["fdr_across_traits"], multipletests(rows["fdr"], method="fdr_bh")[1]
    )
    query = "FROM ce_tests WHERE trait = 'additive' AND test = 'chromosome_pairs'"
    joint_p = 10 ** -biobank.query_frame(query)["neglog10p"]
    expected_fdr = multipletests(joint_p, method="fdr_bh")[1].min()
    assert rows["fdr"]["additive"] == pytest.approx(expected_fdr)
    query = "SELECT count(*), max(chrom_b) FROM ce_pairs WHERE trait = 'ill'"
    assert biobank.query_rows(query) == [(10, "5")]
    assert biobank.query_rows("SELECT min(n) >= 5 FROM ce_grid") == [(True,)]


def test_interacting_tissues_are_enriched_and_pair_estimates_replicate(lab):
    add_high_power_study(lab, "s")
    assert lab.refresh_without_dagster("s") == []
    z = read_enrichment_z(lab)
    assert z["liver", ""] > 3
    assert z["heart", ""] > 3
    assert z["skin", ""] < -3
    assert z.idxmax() == ("liver", "heart")
    query = "SELECT bool_and(significant) FROM ce_tissues WHERE other_tissue = ''"
    assert lab.query_rows(query) == [(True,)]
    query = "SELECT verdict, adjusted_neglog10p > 5 FROM ce_replication"
    assert lab.query_rows(query) == [("supported", True)]


def test_tissues_are_tested_only_for_a_significant_trait(biobank):
    """With 4,000 samples, `biobank` has the power only for signs and nominal replication."""
    z = read_enrichment_z(biobank)
    assert min(z["liver", ""], z["heart", ""]) > 0 > z["skin", ""]
    assert z.idxmax() == ("liver", "heart")
    assert biobank.query_rows("FROM ce_tissues WHERE trait = 'additive'") == []
    permuted = biobank.query_frame("FROM ce_tissue_permutations")
    assert set(permuted.groupby(["trait", "external", "tissue"]).size()) == {5}
    assert 0.35 < np.mean(10 ** -permuted["neglog10p"]) < 0.65
    query = "SELECT verdict, adjusted_neglog10p > 1.3 FROM ce_replication"
    assert biobank.query_rows(query) == [("supported", True)]
    assert biobank.query_rows(
        "SELECT count(*) FROM notes WHERE note LIKE '%30 of its 31%LOST%'"
    ) == [(1,)]


def test_external_weights_alone_match_a_direct_regression(lab):
    variants, dosages, beta = lab.add_biobank_study("s", folds=0, pcs=0, tissues=[])
    lab.run_command("check")
    assert lab.refresh_without_dagster("s") == []
    even, odd = (
        standardize_rows(np.where(variants["chrom"].isin(chromosomes), beta, 0) @ dosages)
        for chromosomes in (["2", "4"], ["1", "3", "5"])
    )
    trait = standardize_rows(pd.read_csv(lab.studies_directory / "s.csv")["synergy"].to_numpy())
    design = sm.add_constant(np.column_stack([even, odd, even * odd]))
    expected = sm.OLS(trait, design).fit(cov_type="HC3")
    query = "SELECT estimate, se FROM ce_tests WHERE test = 'even_odd' AND scale = 'raw'"
    assert lab.query_rows(query) == [pytest.approx((expected.params[-1], expected.bse[-1]))]
    assert lab.query_rows("SELECT trait, source FROM ce_traits") == [("synergy", "weights")]


def test_imported_summary_statistics_give_external_scores(lab):
    variants, _, beta = lab.add_biobank_study(
        "s",
        traits=["few", "synergy"],
        weights=[],
        sumstats={"synergy": "imported", "few": "absent"},
    )
    variants.assign(beta=beta, se=0.02).to_csv(lab.studies_directory / "imported.csv", index=False)
    lab.edit_study("s", sumstats={"trait": "imported", "file": "imported.csv"})
    (error,) = lab.refresh_without_dagster("s")  # it fails only the trait `few`
    assert "absent" in str(error)
    assert lab.query_rows("SELECT score, verdict FROM ce_replication") == [
        ("imported", "supported")
    ]
    assert lab.query_rows("SELECT count(DISTINCT n_variants) FROM ce_external_tests") == [(2,)]


@pytest.mark.parametrize(
    ("section", "expected_message"),
    [
        ({"folds": 0, "traits": ["ill"]}, "each trait needs `weights` or `sumstats`"),
        ({"traits": ["ill"]}, "external score for `synergy`, which is not among its traits"),
        ({"tissues": ["weights.csv"]}, "lines are among the study's genes"),
    ],
)
def test_invalid_section_is_rejected_with_its_cause(lab, section, expected_message):
    lab.add_biobank_study("s", **section)
    assert expected_message in " ".join(lab.run_command("check", expect_success=False).split())


def test_every_gene_list_layout_gives_the_same_intervals(lab):
    lab.add_biobank_study("s")
    table = pd.read_csv(lab.studies_directory / "genes.csv", dtype={"chrom": str})
    genes = table.rename(columns={"start": "first_pos", "end": "last_pos"}).assign(symbol=None)
    liver, heart = table[::4], table[1::4]
    liver.to_csv(lab.studies_directory / "table.csv", index=False)
    gmt_lines = [
        "\t".join([name, "", *members["gene"]]) + "\n"
        for name, members in [("a", liver), ("b", heart)]
    ]
    (lab.studies_directory / "sets.gmt").write_text("".join(gmt_lines))
    specs = [AnnotationFile(file=name) for name in ("liver.txt", "table.csv", "sets.gmt")]
    tissues = read_tissues(specs, lab.studies_directory, None, genes, 1000, print)
    assert list(tissues) == ["liver", "table", "a", "b"]
    assert tissues["liver"].equals(tissues["table"])
    assert tissues["liver"].equals(tissues["a"])

    wide = pd.DataFrame({"liver": list(liver["gene"]), "heart": list(heart["gene"])})
    for two_lists in (wide, wide.melt(var_name="Tissue", value_name="gene")):
        two_lists.to_csv(lab.studies_directory / "table.csv", index=False)
        with pytest.raises(InterlociError, match="several lists"):
            read_tissues(specs, lab.studies_directory, None, genes, 1000, print)


def test_yeast_cross_recovers_the_known_chromosome_pair(yeast):
    """The strongest known interaction for Maltose is between chromosomes 7 and 11."""
    query = "SELECT chrom_a, chrom_b FROM ce_pairs WHERE trait = 'Maltose'"
    assert yeast.query_rows(f"{query} ORDER BY abs(estimate / se) DESC")[0] == ("7", "11")
    assert yeast.query_rows("SELECT count(*) FROM ce_traits WHERE verdict <> 'not_testable'") == [
        (3,)
    ]
