"""Named and imported interactions, tested in their own study and in others."""

import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from compute.core.errors import UntestableError
from compute.simulation.genotypes import simulate_chromosome
from pipelines.analyses.hypotheses.independence import ClaimComparison
from pipelines.analyses.hypotheses.locating import HypothesisLocator
from pipelines.demo.plink_writer import write_bed
from pipelines.readers.annotations.interaction_lists import Hypothesis
from testing.pages import get_page_text, render_page
from testing.simulations.crosses import build_outcome
from testing.studies.cohorts import build_variant_frame
from testing.workspace import WorkspaceDriver
from warehouse.workspace.layout import CROSS_STUDY_KEY

HYPOTHESES = [
    {"variants": ["v100", "v10"], "direction": "positive", "beta": 0.8},
    {"variants": ["TTN", "2:101000"]},
    {"variants": ["v20", "v200"], "direction": "+", "effect_alleles": ["G", "T"]},
    {"variants": ["v30", "v130"], "coding": "genotypic"},
    {"variants": ["v1", "v90", "v190"]},
    {"variants": ["v1", "rs404"]},
]
CLAIMS = """trait,variant1,variant2,allele1,allele2,beta,coding
size,v10,v100,C,T,-0.8,
size,v20,v200,T,T,-1,
size,v30,v130,,,,genotypic
size,v1,v90,,,,
other,v1,v90,,,,
"""


def add_cohort(lab, key, seed, *, sign=1, **sections):
    """`size` has the products v10 x v100 and v20 x v200, and dominance x dominance of v30, v130."""
    rng, directory = np.random.default_rng(seed), lab.studies_directory
    dosages = simulate_chromosome(rng, 240, 500, correlation=0.2, maf=(0.4, 0.5))
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    size = 0.5 * centred[10] + 0.8 * (centred[10] * centred[100] + centred[20] * centred[200])
    size += 2 * ((dosages[[30, 130]] == 1) - 0.5).prod(axis=0) + rng.normal(size=500)
    sample_ids = pd.Index([f"SECRET{index}" for index in range(500)], name="IID")
    write_bed(directory / key, build_variant_frame(240), sample_ids, [dosages])
    traits = pd.DataFrame({"IID": sample_ids, "size": sign * size}, sample_ids.rename("FID"))
    traits.to_csv(directory / f"{key}.tsv", sep="\t")
    lab.write_study(
        key, genotypes=f"{key}.bed", phenotypes=f"{key}.tsv", build="GRCh38", **sections
    )


@pytest.fixture(scope="module")
def claimed(tmp_path_factory):
    """`first` names hypotheses, `paper` has only claims, and `second` has its trait reversed."""
    lab = WorkspaceDriver(tmp_path_factory.mktemp("claimed"))
    lab.write_settings(across={"posteriors": 0})
    (lab.studies_directory / "genes.bed").write_text("1\t9000\t12000\tTtn\n")
    (lab.studies_directory / "claims.csv").write_text(CLAIMS)
    hypotheses = [{"trait": "Size"} | hypothesis for hypothesis in HYPOTHESES]
    add_cohort(lab, "first", 0, hypotheses=hypotheses, genes="genes.bed")
    add_cohort(lab, "second", 1, sign=-1, trait_scales={"size": {"sign": -1}})
    lab.write_study("paper", imported_interactions="claims.csv")
    for key in ("first", "second", "paper", CROSS_STUDY_KEY):
        assert lab.refresh_without_dagster(key) == []
    return lab


def test_each_hypothesis_is_judged_and_corrected_for_the_list(claimed):
    rows = claimed.query_frame(
        """SELECT number, variants, verdict, n_tests, power, reason FROM hypotheses
           LEFT JOIN interactions USING (study, interaction_id) WHERE study = 'first' ORDER BY 1"""
    )
    expected = ["supported", "supported", "opposite_direction", "supported", "not_significant"]
    assert list(rows["verdict"][:5]) == expected
    assert list(rows["variants"][1]) == ["v10", "v100"]
    assert set(rows["n_tests"].dropna()) == {len(HYPOTHESES)}
    assert rows["power"][0] > 0.99 > 0.5 > rows["power"][4]
    assert "rs404 is not a variant" in rows["reason"][5]
    query = "SELECT count(DISTINCT interaction_id) FROM interaction_cells WHERE mean IS NOT NULL"
    assert claimed.query_rows(query) == [(4,)]


def test_a_genotypic_finding_is_replicated_and_pooled_as_a_whole(claimed):
    query = """SELECT replicated, tests.beta, pooled.df, pooled.neglog10p / found.neglog10p, i2
               FROM interactions AS found JOIN replications AS tests USING (study, interaction_id)
               JOIN meta_interactions AS pooled USING (study, interaction_id)
               WHERE study = 'first' AND coding[1] = 'genotypic' AND scope = 'all'"""
    ((replicated, multiple, df, gain, i2),) = claimed.query_rows(query)
    assert (replicated, df) == (True, 4)
    assert multiple == pytest.approx(1, abs=0.4)
    assert gain > 1.4
    assert i2 < 0.7


def test_claims_without_genotypes_are_tested_in_every_study_with_their_trait(claimed):
    query = """SELECT number, list(replicated), list(same_direction), avg(beta)
               FROM hypotheses JOIN replications USING (study, interaction_id)
               WHERE study = 'paper' GROUP BY 1 ORDER BY 1"""
    rows = claimed.query_rows(query)
    assert [row[:3] for row in rows] == [
        (1, [True] * 2, [True] * 2),
        (2, [False] * 2, [False] * 2),
        (3, [True] * 2, [None] * 2),
        (4, [False] * 2, [None] * 2),
    ]
    assert rows[0][3] == pytest.approx(-0.8, abs=0.2)


def test_the_pages_show_hypotheses_and_their_replication(claimed):
    for study, tested_count in [("first", 5), ("paper", 0)]:
        app = render_page(claimed.root, "hypotheses", study=study)
        assert app.dataframe[0].value.get("beta", pd.Series()).count() == max(tested_count - 1, 0)
        assert "yes" in set(app.dataframe[1].value["replicated"])
        assert "Not tested here." in get_page_text(app)
        if tested_count:  # the third claim is positive for G and T, so negative for T and T
            row = app.dataframe[0].value.loc[2]
            assert (row["effect_alleles"], row["direction"], row["beta"] > 0) == ("T, T", -1, True)
    query = "SELECT interaction_id FROM interactions WHERE coding[1] = 'genotypic' ORDER BY study"
    texts = [
        get_page_text(render_page(claimed.root, "pair", id=interaction_id))
        for (interaction_id,) in claimed.query_rows(query)
    ]
    assert ["every genotypic contrast" in text for text in texts] == [True, False]
    assert "Its study has no genotypes" in texts[1]


def test_plink_pairs_get_plinks_effect_and_no_confirmation_from_their_own_samples(
    lab, require_program
):
    add_cohort(lab, "first", 0, imported_interactions={"trait": "size", "file": "plink.epi.qt"})
    arguments = "--bfile first --pheno first.tsv --allow-no-sex --keep-allele-order --epistasis"
    command = [require_program("plink1.9"), *arguments.split(), "--epi1", "2e-4"]
    subprocess.run(command, cwd=lab.studies_directory, check=True, capture_output=True)
    lab.write_settings(across={"posteriors": 0})
    lab.write_study("paper", imported_interactions={"trait": "size", "file": "plink.epi.qt"})
    for key in ("first", "paper", CROSS_STUDY_KEY):
        assert lab.refresh_without_dagster(key) == []
    rows = lab.query_frame("FROM hypotheses JOIN interactions USING (study, interaction_id)")
    rows = rows[rows["study"] == "first"]
    assert len(rows) == len((lab.studies_directory / "plink.epi.qt").read_text().splitlines()) - 1
    assert rows["beta"].to_numpy() == pytest.approx(rows["claimed_beta"].to_numpy(), rel=0.1)
    assert lab.query_rows("SELECT name FROM checks WHERE NOT passed") == [("independent_claims",)]
    supported = rows["variants"][rows["verdict"] == "supported"]
    assert set(map(tuple, supported)) == {("v10", "v100"), ("v20", "v200")}
    assert set(rows["n_tests"]) == {len(rows)}
    query = "SELECT DISTINCT replicated, reason LIKE '%come from its samples' FROM replications"
    assert lab.query_rows(query) == [(None, True)]


def test_genotypic_claims_are_compared_by_their_f_test():
    rng = np.random.default_rng(0)
    dosages, values = rng.binomial(2, 0.5, (2, 300)).astype(np.float32), rng.normal(size=300)
    data = pd.DataFrame({"a": dosages[0], "b": dosages[1], "y": values})
    p = anova_lm(ols("y ~ C(a) * C(b)", data).fit())["PR(>F)"]["C(a):C(b)"]
    for claimed_p, expected in [(p, True), (p / 10, False)]:
        comparison = ClaimComparison()
        coding = ("genotypic", "genotypic")
        comparison.add_claim(-np.log10(claimed_p), build_outcome(values), dosages, coding)
        assert comparison.is_from_same_samples is expected


def test_a_position_can_be_named_in_centimorgans():
    variants = pd.DataFrame(
        {"variant": list("abcd"), "chrom": "4", "pos": [1_234_000, 29_500_000, 4e7, 4e7]}
    )
    genotypes = SimpleNamespace(variant_frame=variants)

    def locate_variants(*loci, is_genetic_map=True):
        hypothesis = Hypothesis("size", loci, ("additive", "additive"))
        locator = HypothesisLocator(genotypes, None, is_genetic_map)
        return locator.locate_hypothesis(hypothesis, None, 1)[0].variants

    assert locate_variants("4:29.5cM", "4: 1.23 cM") == (0, 1)
    with pytest.raises(UntestableError, match="2 variants are at 4:40cM"):
        locate_variants("a", "4:40cM")
    with pytest.raises(UntestableError, match="no genetic map"):
        locate_variants("a", "4:29.5cM", is_genetic_map=False)
