"""Tests of reading sample lists, and of matching sample IDs between files."""

import pytest

from pipelines.readers.files import FileSpec
from pipelines.readers.samples.ids import build_sample_table, match_samples
from pipelines.readers.samples.lists import read_sample_list
from warehouse.common.errors import InterlociError


@pytest.mark.parametrize(
    "content",
    ["01\nb\n01\n", "sample\n01\nb\n", "#FID IID\nf 01\ng b\n", "f 01 0 0 1 -9\ng b 0 0 1 -9\n"],
)
def test_every_keep_list_layout_gives_the_same_samples(tmp_path, content):
    (tmp_path / "keep").write_text(content)
    samples = read_sample_list(FileSpec(file="keep").resolve_file(tmp_path))
    assert samples["sample"].tolist() == ["01", "b"]


def test_ids_match_with_and_without_family_ids():
    without_families = build_sample_table(None, ["P8", "P9"])
    with_families = build_sample_table(None, ["P8", "P9"], ["F3", "F3"])
    with_joined_ids = build_sample_table(None, ["F3_P9", "F3_P8"])
    with_repeated_iids = build_sample_table(None, ["P8", "P8", "P9"], ["F2", "F3", "F3"])
    assert match_samples(with_families, "", with_joined_ids, "")[0].tolist() == [1, 0]
    assert match_samples(with_repeated_iids, "", with_families, "")[0].tolist() == [-1, 0, 1]
    with pytest.raises(InterlociError, match=r"Only in the genotypes: 2 \('P8', 'P9'\).*'F3_P9'"):
        match_samples(without_families, "genotypes", with_joined_ids, "t.csv")
