"""The `morphology:` section, from a study file."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from testing.studies.morphology import DIAMETER_EFFECTS, add_cell_table_study, add_image_study


def test_effects_and_the_simulated_interaction_are_recovered_as_gene_pairs(knockdowns):
    rows = knockdowns.query_frame("FROM cell_effects WHERE study = 'table'").set_index("condition")
    assert rows["relative_change"].to_dict() == pytest.approx(
        {condition: change / 20.75 for condition, change in DIAMETER_EFFECTS.items() if change},
        abs=0.012,
    )
    assert knockdowns.query_rows(
        "SELECT loci, method, cell_line, verdict = 'supported' FROM interactions ORDER BY 1"
    ) == [
        (["A", "B"], "morphology", "wt", True),
        (["A", "C"], "morphology", "wt", False),
    ]
    query = (
        "SELECT estimate FROM cell_interactions JOIN interactions USING (interaction_id) ORDER BY 1"
    )
    assert [estimate for (estimate,) in knockdowns.query_rows(query)] == pytest.approx(
        [-2, 0], abs=0.4
    )


def test_posterior_means_and_intervals_match_least_squares(lab):
    import statsmodels.formula.api as smf

    cells = add_cell_table_study(lab, "s", batch_count=8, posterior=True)
    faster = cells[cells["condition"] != "A"].assign(flow=2, diameter=cells["diameter"] + 3)
    pd.concat([cells.assign(flow=1), faster]).to_csv(lab.studies_directory / "s.csv", index=False)
    assert lab.refresh_without_dagster("s") == []
    pools = lab.query_frame("FROM cell_pools WHERE flow_rate = '1'")
    posteriors = lab.query_frame("FROM cell_posteriors").set_index("condition")
    indicators = {gene: pools["condition"].str.contains(gene).astype(int) for gene in "ABC"}
    fit = smf.ols(
        "median ~ batch + a + b + c + a:b + a:c",
        pools.assign(a=indicators["A"], b=indicators["B"], c=indicators["C"]),
    ).fit()
    terms, posteriors = ["a", "b", "c", "a:b", "a:c"], posteriors.loc[["A", "B", "C", "B+A", "A+C"]]
    np.testing.assert_allclose(posteriors["mean"], fit.params[terms], atol=0.05)
    np.testing.assert_allclose(
        posteriors["ci_high"] - posteriors["ci_low"],
        np.ptp(fit.conf_int().loc[terms], axis=1),
        rtol=0.25,
    )
    assert list(posteriors["is_interaction"]) == [False, False, False, True, True]
    assert lab.query_rows("SELECT passed FROM checks WHERE name = 'posterior'") == [(True,)]


def test_a_single_batch_is_not_testable(lab):
    add_cell_table_study(lab, "s", batch_count=1, posterior=True)
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT count(*), count(p), count(cell_rank_sum_p) FROM cell_effects"
    ) == [(5, 0, 5)]
    assert set(lab.query_rows("SELECT verdict FROM interactions")) == {("not_testable",)}
    assert lab.query_rows(
        "SELECT count(*) FROM notes WHERE note LIKE '%one batch%cannot be answered%'"
    ) == [(5,)]


def test_cellprofiler_export_with_inconsistent_labels_gives_the_same_effects(lab, knockdowns):
    cells = add_cell_table_study(lab, "s", cells={"file": "s.csv", "pixel_size": 0.5})
    labels = cells["condition"].where(
        cells.index % 2 == 0, cells["condition"].replace({"B+A": "a + b", "Scramble": "SCRAMBLE"})
    )
    columns = {
        ("Image", "ImageNumber"): 1,
        ("Image", "Metadata_Treatment"): labels,
        ("Image", "Metadata_Batch"): cells["batch"],
        ("Cells", "AreaShape_Area"): np.pi * cells["diameter"] ** 2,
        ("Cells", "Location_Center_X"): cells.index,
    }
    pd.DataFrame(columns).to_csv(lab.studies_directory / "s.csv", index=False)
    assert lab.refresh_without_dagster("s") == []
    assert set(lab.query_rows("SELECT feature FROM cell_effects")) == {("area",), ("diameter",)}
    query = (
        "SELECT condition, round(relative_change, 6) FROM cell_effects WHERE feature = 'diameter'"
    )
    assert sorted(lab.query_rows(query)) == sorted(
        knockdowns.query_rows(f"{query} AND study = 'table'")
    )


def test_extra_columns_and_dose_matched_singles_give_the_same_interactions(lab, knockdowns):
    cells = add_cell_table_study(lab, "s", gates={"min_circularity": 0.8})
    cells = cells.replace({"A": "A+scramble"}).rename(columns={"diameter": "Cell size (um)"})
    cells.insert(0, "Circularity", 0.9)
    cells.insert(0, "Plate", cells["batch"])
    pd.concat([cells, cells[::5].assign(Circularity=0.1)]).to_csv(
        lab.studies_directory / "s.csv", index=False
    )
    assert lab.refresh_without_dagster("s") == []
    assert set(lab.query_rows("SELECT trait FROM interactions")) == {("Cell size (um)",)}
    query = "SELECT loci, round(beta, 6) FROM interactions ORDER BY 1"
    assert lab.query_rows(query) == knockdowns.query_rows(query)


def test_a_missing_outlet_causes_no_spurious_effect(lab):
    cells = add_cell_table_study(lab, "s").query("condition == 'Scramble'")
    cells["outlet"] = np.where(cells["diameter"] > 21, "top", "bottom")
    treated = cells.assign(condition="A").query("batch > 1 or outlet == 'top'")
    cells = pd.concat([cells, treated])
    # The other lines have the same cells, but lack the bottom outlet in one batch or in all.
    lines = [
        cells,
        cells.assign(cell_line="partial").query("batch < 3 or outlet == 'top'"),
        cells.assign(cell_line="top_only").query("outlet == 'top'"),
    ]
    pd.concat(lines).to_csv(lab.studies_directory / "s.csv", index=False)
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT cell_line, n_batches, relative_change FROM cell_effects ORDER BY 1"
    ) == [("partial", 1, 0), ("top_only", 4, 0), ("wt", 2, 0)]
    query = "SELECT cell_line, line_value FROM cell_line_contrasts WHERE condition = 'Scramble'"
    medians = cells.query("condition == 'Scramble'").groupby("batch")["diameter"].median()
    assert lab.query_rows(query) == [("partial", pytest.approx(medians[:3].mean()))]
    assert lab.query_rows("SELECT count(*) FROM notes WHERE note LIKE 'top_only: not%'") == [(1,)]


def test_outlets_are_truncated_to_equal_lengths(lab):
    design, stacks = add_image_study(lab, "s")
    (lab.studies_directory / "images").mkdir()
    for name in ("1.tif", "2.tif"):
        tifffile.imwrite(lab.studies_directory / "images" / name, stacks["scramble1.tif"])
    design = design[:2].assign(File=["scramble1.tif", "images"], Batch=1, Outlet=["one", "two"])
    design.to_csv(lab.studies_directory / "design.csv", index=False)
    assert lab.refresh_without_dagster("s") == []
    [(first_count,), (second_count,)] = lab.query_rows("SELECT count(*) FROM cells GROUP BY outlet")
    assert first_count == second_count


def test_knockdown_efficiency_uses_delta_delta_ct(lab):
    add_cell_table_study(lab, "s", batch_count=1, qpcr="qpcr.csv")
    (lab.studies_directory / "qpcr.csv").write_text(
        "Line,Condition,Target,Cq\nWT,scramble,RPLP0,18\nWT,scramble,a,24\nWT,scramble,a,24.4\n"
        "WT,a,rplp0,19\nWT,a,a,27.2\nWT,a,a,Undetermined\n,NTC,a,N/A\n"
        "WT,b,rplp0,19\nWT,b,a,Undetermined\n"
    )
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT cell_line, condition, gene, efficiency FROM cell_knockdowns ORDER BY 2"
    ) == [("wt", "A", "A", pytest.approx(0.75)), ("wt", "B", "A", pytest.approx(1, abs=1e-3))]


def test_tiff_image_directory_and_video_give_the_same_cells(lab, knockdowns):
    design, stacks = add_image_study(lab, "s")
    first, second, third, _ = stacks.values()
    (lab.studies_directory / "images").mkdir()
    for number, frame in enumerate(first):
        cv2.imwrite(lab.studies_directory / f"images/frame{number}.png", frame)
    video = cv2.VideoWriter(
        lab.studies_directory / "video.avi", cv2.VideoWriter.fourcc(*"FFV1"), 30, (400, 80), False
    )
    for frame in second:
        video.write(frame)
    video.release()
    tifffile.imwrite(
        lab.studies_directory / "colour.tif", np.stack([third] * 3, axis=-1), compression="lzw"
    )
    tifffile.imwrite(
        lab.studies_directory / "large.tif", stacks["A2.tif"], imagej=True, truncate=True
    )
    design.assign(File=["images", "video.avi", "colour.tif", "large.tif"]).to_csv(
        lab.studies_directory / "design.csv", index=False
    )
    assert lab.refresh_without_dagster("s") == []
    query = "SELECT round(value, 4) FROM cells WHERE feature = 'area' ORDER BY cell"
    assert lab.query_rows(query) == knockdowns.query_rows(query)
    [(change,)] = lab.query_rows(
        "SELECT relative_change FROM cell_effects WHERE feature = 'diameter'"
    )
    assert change == pytest.approx(-0.15, abs=0.04)
    (lab.studies_directory / "images/frame3.png").unlink()
    assert "images changed" in lab.run_command("status", expect_success=None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("pixel", "`debris` gate removes"),
        ("cut", "truncated"),
        ("absent", "there is no such file"),
        ("control", "Did you mean `scramble`"),
    ],
)
def test_invalid_inputs_raise_specific_errors(lab, fault, message):
    design, _ = add_image_study(lab, "s", control="scrambled" if fault == "control" else None)
    file = lab.studies_directory / "A1.tif"
    if fault == "pixel":
        design.assign(**{"Pixel size (µm)": 0.2}).to_csv(
            lab.studies_directory / "design.csv", index=False
        )
    elif fault == "cut":
        file.write_bytes(file.read_bytes()[:900_000])
    elif fault == "absent":
        file.unlink()
    assert message in lab.refresh_without_dagster("s")[0].message


def test_outlets_cell_lines_and_separate_experiments_are_analysed(lab):
    cells = add_cell_table_study(lab, "s", batch_count=9).query("~condition.str.contains('C')")
    batch_conditions = cells["batch"].mod(3).map({0: "A", 1: "B", 2: "B+A"})
    healthy = cells[(cells["condition"] == "Scramble") | (cells["condition"] == batch_conditions)]
    healthy = healthy.assign(outlet=np.where(healthy.index % 2, "top", "bottom"))
    # The diseased line's cells are 10% larger, and `A` shrinks those of its top outlet further.
    is_shrunk = (healthy["condition"] == "A") & (healthy["outlet"] == "top")
    diseased = healthy.assign(
        cell_line="R403Q", diameter=healthy["diameter"] * np.where(is_shrunk, 0.88, 1.1)
    )
    pd.concat([diseased, healthy]).to_csv(lab.studies_directory / "s.csv", index=False)
    assert lab.refresh_without_dagster("s") == []

    [(*actual, estimate)] = lab.query_rows(
        "SELECT separate_experiments, n_batches, verdict, batch_estimate FROM cell_interactions "
        "WHERE cell_line = 'wt'"
    )
    assert (actual, estimate) == ([True, 3, "supported"], pytest.approx(-2, abs=0.5))
    query = "SELECT outlet, relative_change FROM cell_outlet_effects WHERE condition = 'A'"
    assert dict(lab.query_rows(f"{query} AND cell_line = 'R403Q'")) == pytest.approx(
        {"top": 0.8 * 0.954 - 1, "bottom": -0.046}, abs=0.02
    )
    assert lab.query_rows("SELECT count(*) FROM cell_outlet_interactions") == [(4,)]

    rows = lab.query_frame("FROM cell_line_contrasts").set_index(["condition", "statistic"])
    assert set(zip(rows["cell_line"], rows["reference_line"], strict=True)) == {("R403Q", "wt")}
    baseline = rows.loc["Scramble", "median"]
    assert baseline["difference"] == pytest.approx(0.1 * baseline["reference_value"])
    assert max(baseline["p"], rows["p"]["A", "relative_change"]) < 0.05
    assert rows["difference"]["B", "relative_change"] == pytest.approx(0, abs=1e-9)

    add_cell_table_study(lab, "s", batch_count=1, reference_line="wtt")
    assert "Did you mean `wt`" in lab.refresh_without_dagster("s")[0].message
