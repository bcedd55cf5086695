"""Tests that corrupt or oversized input gives a user-facing error, and never a crash."""

import gzip
import resource
import subprocess
import zipfile

import nibabel
import numpy as np
import pytest

from testing.fuzzing import FUZZ_CASES, find_crashes
from testing.workspace import INTERLOCI_EXECUTABLE

MEMORY_LIMIT_BYTES = 3 << 30


@pytest.mark.parametrize("file_name", FUZZ_CASES)
def test_corrupt_file_gives_a_result_or_a_user_facing_error(file_name, tmp_path):
    assert find_crashes(file_name, tmp_path, attempt_count=25) == {}


def test_oversized_input_is_rejected_within_a_memory_limit(lab):
    """Each file is small on disk, but would need several times the limit if it were loaded."""
    directory = lab.studies_directory
    megabyte = b"a" * (1 << 20)
    (directory / "line.csv.gz").write_bytes(gzip.compress(megabyte) * 8000)
    with zipfile.ZipFile(directory / "book.xlsx", "w") as workbook:
        workbook.writestr("xl/sharedStrings.xml", "a")
        workbook.filelist[0].file_size = 1 << 33
    with (directory / "curves.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**4)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(4 * 10**10 + 128)
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000, 30_000, 30))
    (directory / "a.nii").write_bytes(header.binaryblock + bytes(100))
    (directory / "ids.txt").write_text("a\n")
    lab.write_study("line", phenotypes="line.csv.gz")
    lab.write_study("book", phenotypes="book.xlsx")
    lab.write_study("curves", regle={"waveforms": {"file": "curves.npy", "ids": "ids.txt"}})
    lab.write_study("scan", lv_mass={"segmentations": "{sample}.nii"})
    nested_aliases = ""
    for level in range(12):
        references = f"*a{level}," * 9
        nested_aliases += f"k{level + 1}: &a{level + 1} [{references}]\n"
    (directory / "nested.yaml").write_text("k0: &a0 [x]\n" + nested_aliases)
    result = subprocess.run(
        [INTERLOCI_EXECUTABLE, "-C", lab.root, "check"],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)
        ),
    )
    assert result.stderr == ""
    for expected_phrase in (
        "characters",
        "over 1 GB",
        "over 2,000,000,000 values",
        "no voxels, or over",
        "too large",
    ):
        assert expected_phrase in result.stdout
