"""Fixtures for the tests of the genotype readers."""

import subprocess
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pipelines.readers.genotypes.base import GenotypeFiles
from pipelines.readers.genotypes.reader import InputGenotypes, read_genotypes

_VCF_HEADER = """##fileformat=VCFv{version}
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
##INFO=<ID=R2,Number=1,Type=Float,Description="">
##FORMAT=<ID=HDS,Number=.,Type=Float,Description="">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="">
##INFO=<ID=DR2,Number=A,Type=Float,Description="">
{extra_lines}#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
"""


class LoadedGenotypes(NamedTuple):
    """A reader's result, its variants without `info`, and dosages (n_variants, n_samples)."""

    genotypes: InputGenotypes
    variants: pd.DataFrame
    dosages: np.ndarray


@pytest.fixture
def load_genotypes(tmp_path):
    """A function that reads genotypes in full, with paths relative to `tmp_path`."""

    def load_file(file, build=None, **options):
        file = file if isinstance(file, list) else str(file)
        spec = GenotypeFiles.model_validate({"file": file, **options})
        genotypes = read_genotypes(spec, tmp_path, build, tmp_path)
        return LoadedGenotypes(
            genotypes,
            genotypes.variants.drop_columns("info").to_pandas(),
            genotypes.read_block(range(len(genotypes.variants))).to_dosages(),
        )

    return load_file


@pytest.fixture
def run_plink2(require_program, tmp_path):
    """A function that runs PLINK 2 in `tmp_path`, given its arguments as one string."""

    def run_program(arguments):
        subprocess.run(
            [require_program("plink2"), *arguments.split()],
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )

    return run_program


@pytest.fixture
def write_vcf(tmp_path):
    """A function that writes space-separated records as a VCF, and returns its file name."""

    def write_records(*records, header="", version="4.2"):
        text = _VCF_HEADER.format(version=version, extra_lines=header) + "".join(
            f"{record}\n" for record in records
        )
        (tmp_path / "x.vcf").write_text(text.replace(" ", "\t"))
        return "x.vcf"

    return write_records
