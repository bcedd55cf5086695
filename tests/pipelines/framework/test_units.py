"""The trait, or the imported file, as the unit of reuse and of failure."""

import gzip
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import warehouse
from pipelines.analyses.growth.analysis import SampleCurves
from pipelines.analyses.iform import analysis as iform
from pipelines.analyses.inputs import sumstats
from pipelines.analyses.loci import analysis as loci
from pipelines.engine.plan import plan_study
from pipelines.engine.unit_fingerprints import compute_shared_fingerprint, has_units
from pipelines.framework import units
from testing.studies.sumstats import write_scan
from warehouse.common.errors import InterlociError
from warehouse.storage.snapshots import read_published_manifest


@pytest.fixture
def opened_traits(monkeypatch):
    """The traits whose files are opened, in order."""
    open_sumstats, traits = sumstats.open_sumstats, []

    def record_opening(spec, *arguments):
        traits.append(spec.trait)
        return open_sumstats(spec, *arguments)

    monkeypatch.setattr(sumstats, "open_sumstats", record_opening)
    return traits


@pytest.fixture
def scans(lab):
    """The directory of the study `s`, which imports the traits a, b and c."""
    directory = lab.studies_directory / "scans"
    for seed, trait in enumerate("abc"):
        write_scan(directory / f"{trait}.gz", seed)
    lab.write_study("s", build="GRCh37", sumstats=[{"files": "scans/{trait}.gz"}])
    assert lab.refresh_without_dagster("s") == []
    return directory


def get_trait_run_ids(lab, table):
    return dict(lab.query_rows(f"SELECT DISTINCT trait, run_id FROM {table}"))


def read_result_tables(lab):
    query = "SELECT COLUMNS(lambda name: name <> 'run_id') FROM {} ORDER BY ALL"
    with warehouse.connect(lab.root) as connection:
        rows = connection.sql("SELECT DISTINCT table_name FROM parts").fetchall()
        names = ["notes", "checks", *(name for (name,) in rows)]
        return {name: connection.sql(query.format(name)).df() for name in names}


def assert_equal_to_forced_refresh(lab, study):
    incremental_tables = read_result_tables(lab)
    assert lab.refresh_without_dagster(study, force=True) == []
    for name, expected in read_result_tables(lab).items():
        actual = incremental_tables[name]
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-4, atol=1e-6, obj=name)


def test_only_new_and_changed_files_are_imported(lab, scans, opened_traits, monkeypatch):
    previous_run_ids = get_trait_run_ids(lab, "clumps")
    write_scan(scans / "d.gz", 3)
    write_scan(scans / "b.gz", 4)
    (scans / "c.gz").rename(scans / "c.away")
    assert lab.refresh_without_dagster("s") == []
    assert opened_traits == ["b", "d"]
    run_ids = get_trait_run_ids(lab, "clumps")
    assert sorted(run_ids) == ["a", "b", "d"]
    assert [trait for trait in run_ids if run_ids[trait] == previous_run_ids.get(trait)] == ["a"]
    assert lab.query_rows("FROM associations ANTI JOIN runs USING (study, run_id)") == []
    assert lab.query_rows("SELECT count(*) FROM variant_places WHERE rs = 1") == [(1,)]

    monkeypatch.setattr(units, "MAX_SMALL_BATCHES", 3)
    (scans / "c.away").rename(scans / "c.gz")
    assert lab.refresh_without_dagster("s") == []
    assert opened_traits == ["b", "d"]
    assert len(read_published_manifest(lab.workspace).studies["s"]["sumstats"].output.batches) == 1
    assert lab.query_rows("SELECT n_traits FROM studies") == [(4,)]
    assert_equal_to_forced_refresh(lab, "s")


def test_a_truncated_file_fails_only_its_own_trait(lab, scans, opened_traits):
    previous_rows = lab.query_rows("FROM associations WHERE trait = 'a'")
    write_scan(scans / "d.gz", 3)
    write_scan(scans / "e.gz", 4)
    for trait in "ae":
        (scans / f"{trait}.gz").write_bytes((scans / f"{trait}.gz").read_bytes()[:-30])
    output = lab.run_command("refresh", expect_success=False)
    assert "scans/e.gz" in output
    assert sorted(get_trait_run_ids(lab, "loci")) == ["a", "b", "c", "d"]
    assert lab.query_rows("FROM associations WHERE trait = 'a'") == previous_rows
    ((reason,),) = lab.query_rows("SELECT reason FROM analyses WHERE state <> 'fresh'")
    assert reason.startswith("2 of 5 traits failed")
    assert "truncated" in reason
    assert read_published_manifest(lab.workspace).studies["s"]["sumstats"].is_usable

    opened_traits.clear()
    write_scan(scans / "a.gz", 5)
    write_scan(scans / "e.gz", 4)
    assert lab.refresh_without_dagster("s") == []
    assert opened_traits == ["a", "e"]
    assert set(lab.get_analysis_states("s").values()) == {"fresh"}


def test_a_unit_that_succeeds_on_a_retry_reaches_later_analyses(lab, scans, monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    write_scan(scans / "d.gz", 3)
    with monkeypatch.context() as patch:
        patch.setattr(sumstats, "_spool_rows", raise_memory_error)
        assert "not enough memory" in lab.run_command("refresh", expect_success=False)
    assert "d" not in get_trait_run_ids(lab, "loci")
    lab.run_command("refresh")
    assert "d" in get_trait_run_ids(lab, "loci")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"files": "scans/*.gz"}, "Put {trait} where"),
        ({"files": "scans/{trait}.gz", "trait": "y"}, "Omit `trait` and `file`"),
        ({"file": "scans/a.gz"}, "Give `trait` and `file`"),
        ({"files": "scans/{trait}.gz"}, "no file matches `scans/{trait}.gz`"),
    ],
)
def test_an_invalid_pattern_is_explained(lab, entry, message):
    lab.write_study("s", sumstats=[entry])
    assert message in str(lab.refresh_without_dagster("s")[0])


def test_a_trait_with_its_own_entry_overrides_the_pattern_and_companions_are_ignored(lab):
    for name in ("a", "b"):
        write_scan(lab.studies_directory / f"{name}.gz", 0)
    (lab.studies_directory / "a.gz.tbi").write_bytes(gzip.compress(b"index"))
    (lab.studies_directory / "scans").mkdir()
    for path in lab.studies_directory.glob("*.gz*"):
        path.rename(path.parent / "scans" / path.name)
    entries = [
        {"files": "scans/{trait}", "n": 10},
        {"trait": "b.gz", "file": "scans/b.gz", "n": 20},
    ]
    lab.write_study("s", sumstats=entries)
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT trait, n FROM scans ORDER BY 1") == [("a.gz", 10), ("b.gz", 20)]


def test_a_new_trait_is_scanned_alone_with_the_results_of_a_full_scan(published):
    tables = ("associations", "iform_models", "pair_scans")
    published.edit_study("one", pairwise={})
    assert published.refresh_without_dagster("one") == []
    previous_run_ids = {table: get_trait_run_ids(published, table) for table in tables}

    path = published.studies_directory / "one.csv"
    traits = pd.read_csv(path, dtype=str)
    traits["girth"] = (traits["height"].astype(float) + traits["noise"].astype(float)).round(4)
    traits.loc[:20, ["girth", "noise"]] = None
    traits.to_csv(path, index=False)
    assert published.refresh_without_dagster("one") == []
    for table in tables:
        run_ids = get_trait_run_ids(published, table)
        changed = {name for name in run_ids if run_ids[name] != previous_run_ids[table].get(name)}
        assert changed == {"girth", "noise"}, table
    assert_equal_to_forced_refresh(published, "one")

    covariate_path = published.studies_directory / "one_covariates.csv"
    covariates = pd.read_csv(covariate_path)
    covariates.assign(age=covariates["age"].round()).to_csv(covariate_path, index=False)
    previous_run_id = get_trait_run_ids(published, "associations")["height"]
    published.edit_study("one", pairwise=None, iform=None)
    assert published.refresh_without_dagster("one") == []
    assert get_trait_run_ids(published, "associations")["height"] != previous_run_id


def test_an_untestable_new_trait_is_a_note(published):
    path = published.studies_directory / "one.csv"
    traits = pd.read_csv(path, dtype=str)
    traits.assign(sparse=traits["height"][:3]).to_csv(path, index=False)
    assert published.refresh_without_dagster("one") == []
    query = "SELECT DISTINCT analysis FROM notes WHERE trait = 'sparse' AND note LIKE 'Skipped%'"
    assert set(published.query_rows(query)) == {("gwas",), ("iform",)}


def test_an_unexpected_error_in_a_shared_pass_fails_only_its_trait(lab, scans, monkeypatch):
    clump_hits = loci.clump_hits

    def raise_for_trait_b(context, source, hits):
        if (hits["trait"] == "b").any():
            raise np.linalg.LinAlgError
        return clump_hits(context, source, hits)

    monkeypatch.setattr(loci, "clump_hits", raise_for_trait_b)
    lab.edit_study("s", loci={"p": 1e-7})
    with pytest.raises(np.linalg.LinAlgError):
        lab.refresh_without_dagster("s")
    assert sorted(get_trait_run_ids(lab, "loci")) == ["a", "c"]


def test_one_more_trait_or_file_changes_no_shared_fingerprint(lab):
    def compute_fingerprints():
        plan = plan_study(lab.workspace, "s")
        outputs = {
            name: SimpleNamespace(fingerprint=digest) for name, digest in plan.fingerprints.items()
        }
        return {
            name: compute_shared_fingerprint(plan, name, outputs, is_protected=True)
            for name in plan.steps
            if has_units(plan, name)
        }

    directory = lab.studies_directory
    write_scan(directory / "scans" / "a.gz", 0)
    (directory / "genes.bed").write_text("1\t10000\t30000\tG1\n")
    sections = {name: {} for name in ("joint", "pairwise", "losirf", "coordinated", "qtl")}
    lab.add_simulated_study(
        "s", genes="genes.bed", sumstats=[{"files": "scans/{trait}.gz"}], **sections
    )
    expected = compute_fingerprints()
    assert expected.keys() == {"sumstats", "gwas", "loci", "iform", *sections}
    write_scan(directory / "scans" / "b.gz", 1)
    traits = pd.read_csv(directory / "s.csv", dtype=str)
    traits.assign(girth=traits["noise"]).to_csv(directory / "s.csv", index=False)
    assert compute_fingerprints() == expected


def test_rescaling_the_time_axis_of_growth_curves_recomputes_iform(published, monkeypatch):
    curves = SampleCurves(np.arange(3.0), np.ones((1, 3)))
    digests = []

    def record_digest(context, unit_digests, *arguments):
        digests.append(unit_digests["height"])
        raise InterlociError("Stopped before fitting.")

    monkeypatch.setattr(iform, "compute_units", record_digest)
    published.edit_study("one", iform={"min_maf": 0.11})
    for scale in (1, 7):
        rescaled = {"height": replace(curves, times=scale * curves.times)}
        monkeypatch.setattr(iform, "load_fitted_curves", lambda *_, value=rescaled: value)
        published.refresh_without_dagster("one")
    assert len(set(digests)) == 2
