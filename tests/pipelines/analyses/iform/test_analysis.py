"""The `iform` analysis, against the published models of the mei tree data."""

import pandas as pd
import pytest

from testing.workspace import WorkspaceDriver

# The paper's terms, in order of selection, with each one's beta and standard error.
TABLE_5 = {
    ("AATTC_nn_np_2517",): (0.40013, 0.06509),
    ("AATTC_nn_np_2815",): (0.15792, 0.06837),
    ("CATG_nn_np_3479",): (0.23433, 0.05285),
    ("CATG_nn_np_1284",): (0.22200, 0.05313),
    ("AATTC_lm_ll_3034", "AATTC_nn_np_2815"): (0.45783, 0.09244),
}
TABLE_6 = {
    ("AATTC_nn_np_2517",): (0.27773, 0.04396),
    ("AATTC_nn_np_2815",): (0.26382, 0.05295),
    ("CATG_nn_np_3479",): (0.20767, 0.03467),
    ("CATG_nn_np_1284",): (0.04522, 0.04265),
    ("AATTC_lm_ll_3034", "AATTC_nn_np_2815"): (1.82572, 0.17925),
    ("AATTC_hk_hk_278", "AATTC_nn_np_2815"): (0.25935, 0.03888),
    ("CATG_lm_ll_3153",): (0.14877, 0.03491),
    ("AATTC_nn_np_554", "CATG_nn_np_1284"): (0.22994, 0.05104),
    ("AATTC_lm_ll_3034", "AATTC_nn_np_1615", "AATTC_nn_np_2815"): (-1.51714, 0.19060),
    ("AATTC_nn_np_2815", "AATTC_nn_np_929"): (-0.30805, 0.05477),
    ("AATTC_hk_hk_479",): (0.16044, 0.03443),
    ("AATTC_nn_np_2517", "CATG_hk_hk_648"): (0.14537, 0.02840),
}


@pytest.fixture(scope="module")
def mei(data, tmp_path_factory):
    """The authors' analysis table, repeated trees included, fitted to orders 2 and 3."""
    lab = WorkspaceDriver(tmp_path_factory.mktemp("mei"))
    table = pd.read_csv(data / "mei-tree/MeiTrees_imputed_merged.csv.gz")
    table.index = pd.Index([f"row{index}" for index in range(len(table))], name="sample")
    additive_codes = table.iloc[:, 8:].filter(regex="_a$")
    additive_codes = additive_codes.rename(columns=lambda name: name.removesuffix("_a"))
    offsets = (additive_codes.min() < 0).astype(int)  # codes -1, 0, 1 become dosages 0, 1, 2
    (additive_codes + offsets).T.rename_axis("marker").to_csv(lab.studies_directory / "g.csv")
    table[["ht_r"]].to_csv(lab.studies_directory / "y.csv")
    for order in (2, 3):
        lab.write_study(
            f"order{order}",
            genotypes={"file": "g.csv", "format": "matrix"},
            phenotypes="y.csv",
            iform={"order": order, "heredity": "weak", "procedure": "published", "min_maf": 0},
        )
        assert lab.refresh_without_dagster(f"order{order}") == []
    return lab


@pytest.mark.parametrize(
    ("study", "table", "r2"), [("order2", TABLE_5, 0.3428), ("order3", TABLE_6, 0.7356)]
)
def test_published_mei_models_are_reproduced_exactly(mei, study, table, r2):
    query = (
        "SELECT list_sort(variants), round(beta, 5), round(se, 5) "
        "FROM iform_terms WHERE study = ? ORDER BY step"
    )
    assert mei.query_rows(query, study) == [
        (list(term), beta, se) for term, (beta, se) in table.items()
    ]
    assert mei.query_rows("SELECT round(r2, 4) FROM iform_models WHERE study = ?", study) == [(r2,)]


def test_published_mei_interactions_are_not_supported(mei):
    query = "SELECT degree, list(verdict) FROM interactions GROUP BY ALL"
    verdicts_by_degree = dict(mei.query_rows(query))
    assert len(verdicts_by_degree[3]) == 1
    assert "supported" not in verdicts_by_degree[2] + verdicts_by_degree[3]
