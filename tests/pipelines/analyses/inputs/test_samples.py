"""The lists of samples to keep and to exclude, and traits that have no IDs."""

import numpy as np
import pytest

from pipelines.analyses.inputs.samples import explain_unlisted_samples
from pipelines.demo.plink_writer import write_bed
from pipelines.readers.files import FileSpec
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.lists import read_sample_list
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError


def test_excluded_samples_are_dropped_and_check_prints_what_refresh_does(lab):
    directory, ids = lab.studies_directory, [f"s{index}" for index in range(13)]
    dosages = np.array([[2.0] * 3 + [0, 1, 1] * 3 + [np.nan]])
    write_bed(directory / "g", build_variant_frame(1), ids, [dosages])
    (directory / "y.txt").write_text("".join(f"{index}.5 0.{index}\n" for index in range(13)))
    (directory / "keep.txt").write_text("\n".join(ids[1:]))
    (directory / "withdrawn.txt").write_text("s1\ns2\nabsent\n")
    lab.write_study(
        "s",
        species="Mus musculus",
        genotypes="g",
        phenotypes={"file": "y.txt", "columns": "PHENO1"},
        samples="keep.txt",
        exclude_samples="withdrawn.txt",
        qc={"min_sample_call_rate": 0.5},
    )
    for command in ("check", "refresh"):
        output = " ".join(lab.run_command(command).split())
        assert "13 samples, 1 variants on 1 chromosome(s)" in output
        assert "Columns not used (1): 'PHENO2'." in output
        assert "2 samples of the genotypes are in `exclude_samples`." in output
        assert "9 samples are in every input" in output
    counts = lab.query_rows("SELECT outcome, n FROM sample_counts WHERE source = 'genotypes'")
    assert dict(counts) == {
        "matched": 9,
        "low call rate": 1,
        "not in `samples`": 1,
        "in `exclude_samples`": 2,
    }
    assert lab.query_rows("SELECT n, mean FROM traits") == [(9, 7.5)]
    assert lab.query_rows("SELECT species, build FROM studies") == [("mouse", None)]


def test_column_of_reasons_does_not_disable_an_exclusion_list(tmp_path):
    def find_reasons(content):
        (tmp_path / "withdrawn.txt").write_text(content)
        listed = read_sample_list(FileSpec(file="withdrawn.txt").resolve_file(tmp_path))
        samples = build_sample_table(None, ["s1", "s2"])
        return explain_unlisted_samples(
            samples, "genotypes", listed.assign(source="exclude_samples")
        )

    with pytest.raises(InterlociError, match="Add a header"):
        find_reasons("s1\twithdrawn\n")
    assert find_reasons("IID\treason\ns1\twithdrawn\n").astype(bool).tolist() == [True, False]
