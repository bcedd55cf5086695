"""GEMMA's example files, as Debian's package gemma-doc installs them."""

import gzip
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipelines.readers.samples.measurements import (
    CovariateFile,
    TraitFile,
    read_covariates,
    read_traits,
)


@pytest.fixture
def examples():
    """The directory of GEMMA's examples."""
    directory = Path("/usr/share/doc/gemma/example")
    if not directory.is_dir():
        pytest.skip("gemma-doc is not installed")
    return directory


def test_bxd_effects_equal_gemmas(lab, examples, require_program, tmp_path):
    genotypes, traits, covariates, annotation = (
        str(examples / f"BXD_{name}")
        for name in ("geno.txt.gz", "pheno.txt", "covariates2.txt", "snps.txt.gz")
    )
    lab.write_study(
        "bxd",
        genotypes={"file": genotypes, "map": annotation},
        phenotypes=traits,
        covariates=covariates,
        gwas={"model": "linear", "pcs": 0},
    )
    assert lab.refresh_without_dagster("bxd") == []
    arguments = ["-g", genotypes, "-p", traits, "-c", covariates, "-lm", "1", "-outdir", tmp_path]
    subprocess.run([require_program("gemma"), *arguments], check=True, capture_output=True)
    expected = pd.read_csv(tmp_path / "result.assoc.txt", sep="\t")
    actual = lab.query_frame("FROM associations WHERE chrom != 'X'")
    both = actual.merge(expected, left_on="variant", right_on="rs", suffixes=("", "_gemma"))
    assert len(both) > 7000
    assert both["effect_allele"].equals(both["allele1"])
    np.testing.assert_allclose(both["beta"], both["beta_gemma"], atol=1e-5)


def test_mouse_files_agree_between_bimbam_and_plink(load_genotypes, examples, tmp_path):
    with gzip.open(examples / "mouse_hs1940.geno.txt.gz", "rt") as lines:
        (tmp_path / "start.txt").write_text("".join(next(lines) for _ in range(200)))
    bimbam = load_genotypes("start.txt", map=str(examples / "mouse_hs1940.anno.txt.gz"))
    plink = load_genotypes(examples / "mouse_hs1940")
    both = bimbam.variants.reset_index().merge(plink.variants.reset_index(), on=["variant", "pos"])
    both = both[both["effect_allele_x"] == both["effect_allele_y"]]
    assert len(both) > 150
    differences = bimbam.dosages[both["index_x"]] - plink.dosages[both["index_y"]]
    assert np.abs(differences).max() <= 0.5  # the `.bed` has the imputed dosages rounded
    without_ids, with_ids = (
        read_traits(TraitFile(file=f"mouse_hs1940.{name}.gz"), examples)
        for name in ("pheno.txt", "fam")
    )
    assert len(without_ids.values) == 6
    np.testing.assert_equal(without_ids.values, with_ids.values)


def test_liver_cohort_traits_follow_the_order_of_the_fam(examples):
    fam, traits = (
        read_traits(TraitFile(file=name), examples)
        for name in ("HLC.fam.gz", "HLC.simu.pheno.txt.gz")
    )
    assert len(traits.values) == 11  # in some rows, columns 12 and 13 have no separator
    np.testing.assert_array_equal(traits.values["PHENO2"], fam.values["PHENO1"])
    covariates = read_covariates(CovariateFile(file="HLC_covariates.txt"), examples)
    assert len(covariates.match_rows(fam.samples, "genotypes")[0]) == 427
