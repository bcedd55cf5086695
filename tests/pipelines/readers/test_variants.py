"""Tests of chromosome names in a file that is read in batches."""

import pytest

from pipelines.readers.files import FileSpec
from pipelines.readers.variants import map_batch_chromosomes
from warehouse.common.errors import InterlociError


def test_chromosome_name_never_changes_between_batches(tmp_path):
    file = FileSpec(file="peaks.bed").resolve_file(tmp_path)

    def map_batches(build, *batches):
        seen_numerals = set()
        return [map_batch_chromosomes(file, names, seen_numerals, build) for names in batches]

    assert map_batches("sacCer3", ["chrI"], ["chrIX"])[0] == {"chrI": "1"}
    assert map_batches(None, ["chrI", "chrIX"], ["chrX"])[1]["chrX"] == "10"
    with pytest.raises(InterlociError, match="Set `species`"):
        map_batches(None, ["chrI"], ["chrIX"])
