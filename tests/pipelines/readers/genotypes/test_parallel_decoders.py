"""The fast decoders of VCF and BGEN give the results of the libraries that they bypass."""

import numpy as np
import pytest
from bgen import BgenWriter

from pipelines.readers.genotypes import bgen, bgzf, vcf_text
from warehouse.common.errors import InterlociError

CELLS = {
    "GT": ["0/0", "0|1", "1/0", "1|1", "./.", "./1"] * 4 + [".", "1"],
    "DS": ["0", "1", "2", "0.5", "1.234", ".25", "2.004", "6.104e-05", "."] * 3 + ["1E-2", "+1"],
    "GP": ["0.1,0.2,0.7", "1,0,0", "."],
    "DP": ["7", "."],
}
INFOS = [".", "R2=0.91", "AF=0.1;DR2=0.5", "ER2=0.3;INFO=1e-1", "R2=.;DR2=0.4", "DR2=0.2;R2=0.7"]


def assert_same_genotypes(actual, expected):
    assert actual.genotypes.variants.equals(expected.genotypes.variants)
    np.testing.assert_array_equal(actual.dosages, expected.dosages)


def simulate_record(rng, position, formats):
    keys = rng.choice(formats).split(":")
    cells = [
        ":".join(rng.choice(CELLS[key]) for key in keys[: 1 if rng.random() < 0.05 else None])
        for _ in range(3)
    ]
    # The dosage of a haploid call cannot exceed 1.
    cells = [cell[:1] if cell[:2] in ("1:", ".:") and keys[0] == "GT" else cell for cell in cells]
    return " ".join([f"1 {position} . A G . . {rng.choice(INFOS)}", ":".join(keys), *cells])


@pytest.mark.parametrize(
    ("field", "formats"),
    [
        (None, ["GT", "GT:DP", "GT:DS", "GT:DP:DS", "GT:DS:GP", "GT:GP", "DS", "DS:DP"]),
        ("GT", ["GT", "GT:DS:GP"]),
        ("DS", ["GT:DS:GP", "DS"]),
    ],
)
def test_vcf_lines_equal_those_of_htslib(load_genotypes, write_vcf, monkeypatch, field, formats):
    rng = np.random.default_rng(0)
    name = write_vcf(*(simulate_record(rng, 1 + index // 2, formats) for index in range(600)))
    monkeypatch.setattr(bgzf, "CHUNK_BYTES", 1000)
    chunks = []
    build_block = vcf_text.build_diploid_block
    monkeypatch.setattr(
        vcf_text, "build_diploid_block", lambda *args: chunks.append(args[2]) or build_block(*args)
    )
    actual = load_genotypes(name, field=field)
    assert 200 < np.concatenate(chunks).sum() < 600
    monkeypatch.setattr(vcf_text, "_find_layout", lambda *_: None)
    assert_same_genotypes(actual, load_genotypes(name, field=field))


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
def test_malformed_line_is_located_in_any_chunk(
    load_genotypes, write_vcf, monkeypatch, chunk_bytes
):
    monkeypatch.setattr(bgzf, "CHUNK_BYTES", chunk_bytes)
    name = write_vcf("1 5 . A G . . . GT 0/0 0/1 1/1", "1 6 . A G . . . GT 0/0 0/1")
    with pytest.raises(InterlociError, match="the record after 1:5 is malformed"):
        load_genotypes(name)


@pytest.mark.parametrize(
    ("compression", "ref"), [(None, "first"), ("zlib", "last"), ("zstd", "first")]
)
def test_bgen_variants_equal_those_of_the_library(
    load_genotypes, tmp_path, monkeypatch, compression, ref
):
    rng = np.random.default_rng(0)
    with BgenWriter(
        str(tmp_path / "x.bgen"), 50, [f"s{i}" for i in range(50)], compression
    ) as writer:
        for index in range(12):
            is_phased, bit_depth = index % 2 == 1, (8, 16, 11)[index % 3]
            values = rng.dirichlet([1, 1], (50, 2)) if is_phased else rng.dirichlet([1, 1, 1], 50)
            values[index] = np.nan
            writer.add_variant(
                ".",
                f"rs{index}",
                "1",
                5,
                ["A", "GT"],
                values.reshape(50, -1),
                phased=is_phased,
                bit_depth=bit_depth,
            )
    library_reads, read_site = [], bgen._read_site
    monkeypatch.setattr(
        bgen, "_read_site", lambda *args: library_reads.append(1) or read_site(*args)
    )
    actual = load_genotypes("x.bgen", ref=ref)
    assert len(library_reads) == 4
    monkeypatch.setattr(bgen, "decode_variant", lambda *_, **__: False)
    expected = load_genotypes("x.bgen", ref=ref)
    assert actual.genotypes.variants.equals(expected.genotypes.variants)
    # The library computes in single precision, so it can round to the next of 30,000 steps.
    np.testing.assert_allclose(actual.dosages, expected.dosages, atol=3.4e-5)


def test_dosages_are_read_beside_phase_marks(load_genotypes, write_vcf):
    name = write_vcf("1 5 . A G . . . GT:DS |0|1:0.9 /0/0:0.1 1|1:2", version="4.4")
    np.testing.assert_allclose(load_genotypes(name).dosages, [[0.9, 0.1, 2]], rtol=1e-6)
