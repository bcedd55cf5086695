"""The eQTL scan of genes without a cis effect: relatives, sex, ancestry and covariates."""

import numpy as np
import pandas as pd

from compute.simulation.genotypes import simulate_sibships
from pipelines.demo.plink_writer import write_bed
from testing.simulations.association import simulate_human_x, simulate_two_populations
from testing.studies.cohorts import build_variant_frame
from testing.studies.expression import write_expression_study
from testing.studies.sex import record_sex


def test_relatives_and_sex_give_no_egene(lab):
    rng, families = np.random.default_rng(0), np.arange(120) // 8
    is_male = rng.random(120) < 0.5
    dosages = np.vstack(
        [simulate_sibships(rng, 19, 100, 15, 8), simulate_human_x(rng, 100, is_male, male_dosage=1)]
    )
    chroms = [*map(str, range(1, 20)), "X"]
    variants = build_variant_frame(2000).assign(
        chrom=np.repeat(chroms, 100), pos=np.tile(10_000 * np.arange(1, 101), 20)
    )
    sample_ids = pd.Index([f"sample{index}" for index in range(120)])
    write_bed(lab.studies_directory / "sibs", variants, sample_ids, [dosages])
    record_sex(lab.studies_directory / "sibs.fam", is_male)
    expression = 0.8 * rng.normal(size=(20, 15))[:, families] + rng.normal(size=(20, 120))
    expression[-1] += 4 * is_male
    genes = pd.DataFrame({"#chr": chroms, "start": 499_999, "end": 500_000})
    genes["gene_id"] = "G" + genes["#chr"]
    genes.join(pd.DataFrame(expression, columns=sample_ids)).to_csv(
        lab.studies_directory / "expression.bed", sep="\t", index=False
    )
    settings = {"expression": "expression.bed", "factors": 0, "permutations": 200, "fdr": 0.01}
    lab.write_study("sibs", genotypes="sibs.bed", eqtel=settings | {"cross_validate": 0})

    assert lab.refresh_without_dagster("sibs") == []
    assert lab.query_rows("SELECT count(*), count_if(is_egene) FROM eqtl_genes") == [(20, 0)]
    notes = " ".join(note for (note,) in lab.query_rows("SELECT note FROM notes"))
    assert "Sex is a covariate" in notes
    assert "so the model is mixed" in notes


def test_ancestry_gives_no_egene_and_a_study_covariate_can_replace_it(lab):
    rng = np.random.default_rng(1)
    dosages, populations = simulate_two_populations(rng, 900, 200)
    expression = 1.5 * populations + rng.normal(size=(20, 200))
    expression[0] += dosages[22]
    variants = build_variant_frame(900)

    def find_egenes(covariates=None, **section):
        section |= {"window_kb": 15, "factors": 0, "permutations": 200, "fdr": 0.01}
        sample_ids = write_expression_study(lab, "s", variants, dosages, expression, **section)
        table = pd.DataFrame({"site": populations, "bmi": rng.normal(size=200)}, sample_ids)
        table.to_csv(lab.studies_directory / "s.csv")
        if covariates:
            phenotypes = {"file": "s.csv", "columns": ["bmi"]}
            lab.edit_study("s", covariates=covariates, phenotypes=phenotypes)
        assert lab.refresh_without_dagster("s") == []
        return [gene for (gene,) in lab.query_rows("SELECT gene FROM eqtl_genes WHERE is_egene")]

    assert find_egenes() == ["G0"]
    assert lab.query_rows("FROM notes WHERE note LIKE '%so 1 principal component%'") != []
    assert len(find_egenes(pcs=0)) > 10
    assert find_egenes({"file": "s.csv", "columns": ["site"]}, pcs=0) == ["G0"]
