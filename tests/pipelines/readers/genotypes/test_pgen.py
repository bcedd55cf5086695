"""Every kind of `.pgen` record is decoded as pgenlib decodes it."""

from contextlib import suppress

import numpy as np
import pgenlib
import pytest

from compute.calls import Calls
from pipelines.readers.files import FileOptions, InputFile
from pipelines.readers.genotypes.pgen import PgenCallReader
from warehouse.common.errors import InterlociError


def write_varied_pgen(path, sample_count, variant_count, has_dosages):
    rng = np.random.default_rng(sample_count)
    shape = (variant_count, sample_count)
    frequencies = rng.choice([0, 0.01, 0.1, 0.5, 0.9, 0.99], (variant_count, 1))
    dosages = rng.binomial(2, frequencies, shape).astype(np.float32)
    dosages[3::7] = dosages[2::7][: len(dosages[3::7])]
    dosages[4::7] = 2 - dosages[2::7][: len(dosages[4::7])]
    dosages[rng.random(shape) < 0.01] = -9
    dosages[5::21, 2:] = -9
    if has_dosages:
        is_imputed = rng.random(shape) < rng.choice([0, 0.01, 0.6, 1], (variant_count, 1))
        dosages[is_imputed] = 2 * rng.random(is_imputed.sum())
    with pgenlib.PgenWriter(
        bytes(path), sample_count, variant_count, dosage_present=has_dosages
    ) as writer:
        if has_dosages:
            writer.append_dosages_batch(dosages)
        else:
            writer.append_biallelic_batch(dosages.astype(np.int8))


def open_reader(path, sample_count, variant_count):
    file = InputFile(path, path.name, FileOptions())
    return PgenCallReader(file, sample_count, variant_count, np.arange(variant_count))


def assert_equals_pgenlib(path, sample_count, variant_count):
    """Compare both readers on shuffled rows, and return the types of the records."""
    rows = np.random.default_rng(0).permutation(variant_count)[: variant_count * 2 // 3]
    expected = np.empty((len(rows), sample_count), np.float32)
    with pgenlib.PgenReader(bytes(path)) as reference:
        reference.read_dosages_list(rows.astype(np.uint32), expected)
    expected[expected == -9] = np.nan
    reader = open_reader(path, sample_count, variant_count)
    np.testing.assert_array_equal(
        reader.read_rows(rows).packed, Calls.from_dosages(expected).packed
    )
    return reader._index.types[rows]


@pytest.mark.parametrize("has_dosages", [False, True])
@pytest.mark.parametrize("shape", [(5, 66_000), (256, 300), (1003, 300), (65_537, 28)])
def test_records_equal_those_of_pgenlib(tmp_path, shape, has_dosages):
    write_varied_pgen(tmp_path / "x.pgen", *shape, has_dosages)
    types = assert_equals_pgenlib(tmp_path / "x.pgen", *shape)
    if shape[0] == 1003:
        assert set(types & 7) == {0, 1, 2, 3, 4, 6, 7}
        assert set(types & 0x60) == ({0, 0x20, 0x40, 0x60} if has_dosages else {0})


@pytest.mark.parametrize("phase_rate", [0.5, 1])
def test_phases_before_dosages_are_skipped(run_plink2, tmp_path, phase_rate):
    run_plink2(f"--dummy 203 90 0.02 phase-freq={phase_rate} dosage-freq=0.3 --seed 1 --out x")
    assert (assert_equals_pgenlib(tmp_path / "x.pgen", 203, 90) & 0x10).any()


def test_damaged_records_give_calls_or_an_error(tmp_path):
    path, rng = tmp_path / "x.pgen", np.random.default_rng(0)
    write_varied_pgen(path, 301, 40, has_dosages=True)
    content, reader, success_count = path.read_bytes(), open_reader(path, 301, 40), 0
    for _ in range(200):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(content), size=10)] = rng.integers(256, size=10)
        path.write_bytes(damaged)
        with suppress(InterlociError):
            assert np.nanmax(reader.read_rows(np.arange(40)).to_dosages()) <= 2
            success_count += 1
    assert 0 < success_count < 200
