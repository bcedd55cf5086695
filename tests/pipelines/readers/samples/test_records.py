"""Tables with several rows per sample give adjusted means, and accidental duplicates an error."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from compute.stats.records import TraitRecords
from pipelines.readers.samples.measurements import (
    CovariateFile,
    TraitFile,
    read_covariates,
    read_traits,
)
from warehouse.common.errors import InterlociError


@pytest.fixture
def plots():
    """Forty lines in an unbalanced trial, whose better lines grow in the poorer environments."""
    rng = np.random.default_rng(0)
    merit = np.sort(rng.normal(size=40))
    rows = [
        (f"line{line}", name, 1 + line // 20, merit[line] + effect + 0.3 * rng.normal())
        for line in range(40)
        for index, (name, effect) in enumerate({"wet": 5, "mild": 0, "dry": -5}.items())
        if index != 2 * (line < 20)
    ]
    return pd.DataFrame(rows, columns=["id", "environment", "family", "grain"])


def read_plots(directory, table, **options):
    table.to_csv(directory / "plots.csv", index=False)
    return read_traits(TraitFile(file="plots.csv", **options), directory)


def test_adjusted_means_equal_least_squares(tmp_path, plots):
    traits = read_plots(tmp_path, plots)
    fit = smf.ols("grain ~ 0 + id + environment", plots).fit()
    expected = fit.params[[f"id[{name}]" for name in traits.samples["sample"]]].to_numpy()
    assert list(traits.values) == ["grain"]
    np.testing.assert_allclose(np.diff(traits.values["grain"]), np.diff(expected), atol=1e-9)
    assert traits.values["grain"].mean() == pytest.approx(plots["grain"].mean())
    assert "80 rows are read as repeated records of 40 samples, in 3" in traits.notes[0][1]
    components = TraitRecords.from_frame(traits.records["grain"], 40).estimate_variance_components()
    assert components["residual_variance"] == pytest.approx(fit.scale)


def test_environments_without_a_shared_sample_are_centred():
    records = pd.DataFrame({"row": range(4), "environment": list("aabb"), "value": [1, 3, 11, 13]})
    np.testing.assert_allclose(TraitRecords.from_frame(records, 4).adjusted_means, [6, 8, 6, 8])


@pytest.mark.parametrize("repeated_count", [1, 40])
def test_accidental_duplicates_are_rejected(tmp_path, plots, repeated_count):
    table = plots.drop_duplicates("id")
    with pytest.raises(InterlociError, match=r"ID is repeated.*`repeated: true`"):
        read_plots(tmp_path, pd.concat([table, table[:repeated_count].assign(grain=0.5)]))


def test_a_repeated_record_is_reported(tmp_path, plots):
    traits = read_plots(tmp_path, pd.concat([plots, plots[:1]]))
    assert "1 rows repeat an earlier row's sample" in traits.notes[0][1]


def test_a_misspelled_environment_is_left_out_with_a_note(tmp_path, plots):
    expected = read_plots(tmp_path, plots[:-1]).values["grain"]
    plots.loc[79, "environment"] = "dyr"
    traits = read_plots(tmp_path, plots)
    np.testing.assert_allclose(traits.values["grain"], expected)
    assert "1 records are left out" in traits.notes[-1][1]


def test_declared_replicates_are_averaged(tmp_path, plots):
    traits = read_plots(tmp_path, plots[["id", "grain"]], repeated=True)
    expected = plots.groupby("id", sort=False)["grain"].mean()
    np.testing.assert_allclose(traits.values["grain"], expected)


def test_letter_case_does_not_split_an_environment(tmp_path, plots):
    expected = read_plots(tmp_path, plots).values["grain"]
    plots.loc[10:30, "environment"] = plots["environment"].str.upper()
    np.testing.assert_allclose(read_plots(tmp_path, plots).values["grain"], expected)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("environment", "NA", "have no `environment`"), ("id", "LINE1", "only by letter case")],
)
def test_ambiguous_records_are_rejected(tmp_path, plots, column, value, message):
    plots.loc[2, column] = value
    with pytest.raises(InterlociError, match=message):
        read_plots(tmp_path, plots)


def test_covariates_have_one_value_per_sample(tmp_path, plots):
    plots.to_csv(tmp_path / "plots.csv", index=False)
    spec = CovariateFile(file="plots.csv", categorical=["family"])
    covariates = read_covariates(spec, tmp_path)
    np.testing.assert_array_equal(covariates.values["family=2"], np.arange(40) >= 20)
    assert covariates.values["grain"][0] == pytest.approx(plots["grain"][:2].mean())
    with pytest.raises(InterlociError, match="differs between the records of 40 samples"):
        read_covariates(CovariateFile(file="plots.csv", columns=["environment"]), tmp_path)
