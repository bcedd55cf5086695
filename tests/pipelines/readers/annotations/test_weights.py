"""Reading scoring files from the PGS Catalog."""

import pytest

from pipelines.readers.annotations.weights import WeightsFile, read_score_weights


@pytest.mark.parametrize(
    ("file_name", "row_count", "rejected_count", "first_position"),
    [
        ("PGS000001.txt.gz", 77, 0, ("0", 0)),
        ("PGS000001_hmPOS_GRCh37.txt", 77, 0, ("11", 69331418)),
        ("PGS000001_hmPOS_GRCh38.txt.gz", 77, 0, ("0", 0)),
        ("PGS000802_hmPOS_GRCh37.txt", 19, 0, ("3", 169492101)),
        ("complex_variants_PGS000021.txt", 33, 8, ("0", 0)),
    ],
)
def test_positions_are_used_only_on_the_study_build(
    data, file_name, row_count, rejected_count, first_position
):
    directory = data / "sumstats-dialects/pgs-catalog"
    rows = read_score_weights(WeightsFile(file=file_name), directory, "hg19").rows
    assert (len(rows), rows["refusal"].count()) == (row_count, rejected_count)
    assert tuple(rows.loc[0, ["chrom", "pos"]]) == first_position
