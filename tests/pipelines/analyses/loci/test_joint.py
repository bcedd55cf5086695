"""The `joint` analysis, from genotypes and from summary statistics."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame


def test_two_linked_signals_are_separated_with_their_joint_effects(lab):
    rng = np.random.default_rng(0)
    dosages = simulate_chromosome(rng, 300, 2500, correlation=0.85, maf=(0.2, 0.5))
    y = 0.5 * dosages[40] + 0.4 * dosages[45] + rng.normal(size=2500)
    is_case = y > 1.5
    sample_ids = pd.Index([f"s{index}" for index in range(2500)], name="sample")
    write_bed(lab.studies_directory / "g", build_variant_frame(300), sample_ids, [dosages])
    pd.DataFrame({"y": y, "disease": is_case.astype(int)}, sample_ids).to_csv(
        lab.studies_directory / "y.csv"
    )
    inputs = {"genotypes": "g.bed", "phenotypes": "y.csv"}
    for model in ("linear", "mixed"):
        lab.write_study(model, **inputs, gwas={"model": model}, joint={})
        assert lab.refresh_without_dagster(model) == []

    # Import the linear results, with the alleles of one signal swapped.
    rows = lab.query_frame("FROM associations WHERE study = 'linear' AND trait = 'y'")
    swapped = rows.assign(
        effect_allele="C", other_allele="T", beta=-rows["beta"], eaf=1 - rows["eaf"]
    )
    rows.mask(rows["variant"] == "v45", swapped).to_csv(
        lab.studies_directory / "y.txt", index=False
    )
    lab.write_study("import", sumstats={"trait": "y", "file": "y.txt"}, joint={})
    assert "Name an `ld_reference`" in str(lab.refresh_without_dagster("import")[0])
    lab.edit_study("import", ld_reference="linear")
    assert lab.refresh_without_dagster("import") == []

    signals = lab.query_frame("FROM signals ORDER BY pos").groupby(["study", "trait"])
    assert signals["variant"].agg(list).tolist() == [["v40", "v45"]] * 5
    betas = signals["beta"].agg(list)
    design = sm.add_constant(dosages[[40, 45]].T.astype(float))
    expected = sm.OLS(y, design).fit().params[1:]
    assert betas["linear", "y"] == pytest.approx(expected)
    assert betas["mixed", "y"] == pytest.approx(expected, rel=0.05)
    assert betas["import", "y"] == pytest.approx(expected * [1, -1], rel=0.02)
    expected_log_odds = sm.Logit(is_case, design).fit().params[1:]
    assert betas["linear", "disease"] == pytest.approx(expected_log_odds, rel=0.12)

    rows.drop(columns="eaf").to_csv(lab.studies_directory / "y.txt", index=False)
    for section, expected_count in [({}, 1), ({"same_ancestry": True}, 2)]:
        lab.edit_study("import", joint=section)
        assert lab.refresh_without_dagster("import") == []
        assert len(lab.query_frame("FROM signals WHERE study = 'import'")) == expected_count

    sparse_rows = rows[rows["variant"].isin([f"v{index}" for index in range(35, 50)])]
    sparse_rows.to_csv(lab.studies_directory / "y.txt", index=False)
    lab.edit_study("import", joint={})
    assert lab.refresh_without_dagster("import") == []
    assert len(lab.query_frame("FROM signals WHERE study = 'import'")) == 2
