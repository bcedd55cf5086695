"""Small simulated cohorts with planted interactions. Every sample ID starts with `SECRET`."""

import numpy as np
import pandas as pd

from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed

SAMPLE_COUNT, VARIANT_COUNT = 301, 120  # of `add_simulated_study`
SIMULATED_ANALYSES = (
    "study",
    "genotypes",
    "phenotypes",
    "qc",
    "cohort",
    "gwas",
    "loci",
    "iform",
    "verdicts",
)
FAST_LOSIRF_SETTINGS = {"stratify": "sex", "screen": [40, 80], "trees": 50, "bootstraps": 6}


def build_variant_frame(count):
    """Return `count` variants named v0, v1, ..., 1 kb apart over chromosomes 1, 2 and 10."""
    indices = np.arange(count)
    return pd.DataFrame(
        {
            "marker": [f"v{index}" for index in indices],
            "chrom": np.array([1, 2, 10])[indices * 3 // count],
            "pos": 1000 * (indices + 1),
            "effect_allele": "T",
            "other_allele": "C",
        }
    )


def read_bed(prefix):
    """Read the PLINK file set at `prefix`, which must have no missing call.

    Returns:
        The variants, the sample IDs, and dosages of shape (n_variants, n_samples).
    """
    variants = pd.read_csv(f"{prefix}.bim", sep=r"\s+", usecols=[0, 1], names=["chrom", "variant"])
    sample_ids = pd.Index(pd.read_csv(f"{prefix}.fam", sep=r"\s+", header=None)[1], name="sample")
    packed = np.fromfile(f"{prefix}.bed", np.uint8)[3:].reshape(len(variants), -1)
    bits = np.unpackbits(packed, axis=1, bitorder="little")[:, : 2 * len(sample_ids)]
    return variants, sample_ids, 2.0 - bits[:, ::2] - bits[:, 1::2]


def _make_sample_ids(count, digits):
    return pd.Index([f"SECRET{index:0{digits}}" for index in range(count)], name="sample")


def add_simulated_study(lab, key, *, stem=None, seed=0, **changes):
    """Add a study in which `height` depends on v10, v70 and their product, and `noise` on nothing.

    Args:
        lab: The workspace's driver.
        key: The study's key.
        stem: The name of its data files. The default is `key`.
        seed: Seeds the simulation.
        **changes: Sections to add or replace, or to remove with None.

    Returns:
        The dosages, of shape (n_variants, n_samples).
    """
    stem, rng, directory = stem or key, np.random.default_rng(seed), lab.studies_directory
    dosages = simulate_chromosome(rng, VARIANT_COUNT, SAMPLE_COUNT, correlation=0.3, maf=(0.3, 0.5))
    first, second = dosages[[10, 70]] - dosages[[10, 70]].mean(axis=1, keepdims=True)
    sample_ids = _make_sample_ids(SAMPLE_COUNT, 3)
    age, noise = rng.normal(50, 5, SAMPLE_COUNT), rng.normal(size=(2, SAMPLE_COUNT))
    height = first + second + 1.5 * first * second + 0.1 * age + noise[0]
    pd.DataFrame({"height": height, "noise": noise[1]}, sample_ids).to_csv(
        directory / f"{stem}.csv"
    )
    pd.DataFrame({"age": age}, sample_ids).to_csv(directory / f"{stem}_covariates.csv")
    dosages[:5][rng.random((5, SAMPLE_COUNT)) < 0.03] = np.nan
    write_bed(directory / stem, build_variant_frame(VARIANT_COUNT), sample_ids, [dosages])
    lab.write_study(
        key,
        genotypes=f"{stem}.bed",
        phenotypes=f"{stem}.csv",
        covariates=f"{stem}_covariates.csv",
        gwas={},
        iform={},
    )
    lab.edit_study(key, **changes)
    return dosages


def add_cardiac_study(lab, key, **changes):
    """Add a lo-siRF study in which carrying both v20 and v120 raises `mass` and `ill`.

    `bald` depends on sex alone. The first twenty samples have identical twins.

    Args:
        lab: The workspace's driver.
        key: The study's key.
        **changes: Sections to add or replace, or to remove with None.
    """
    rng, sample_count, directory = np.random.default_rng(0), 3000, lab.studies_directory
    dosages = simulate_chromosome(rng, 300, sample_count, correlation=0.2, maf=(0.2, 0.5))
    for start in (10, 110):
        ld_block = simulate_chromosome(rng, 20, sample_count, correlation=0.98, maf=(0.28, 0.32))
        dosages[start : start + 20] = ld_block
    dosages[:, 20:40] = dosages[:, :20]
    carries_both, is_male = (dosages[[20, 120]] > 0).all(axis=0), rng.random(sample_count) < 0.5
    columns = {
        "mass": 5 * is_male + 1.2 * carries_both + rng.normal(size=sample_count),
        "ill": rng.random(sample_count) < 0.2 + 0.5 * carries_both,
        "bald": rng.random(sample_count) < 0.1 + 0.6 * is_male,
        "sex": np.where(is_male, "M", "F"),
    }
    sample_ids = _make_sample_ids(sample_count, 4)
    pd.DataFrame(columns, sample_ids).to_csv(directory / f"{key}.csv")
    write_bed(directory / key, build_variant_frame(300), sample_ids, [dosages])
    (directory / f"{key}_genes.bed").write_text(
        "1\t10000\t30000\tG1\n2\t100000\t105000\tG2\n2\t140000\t150000\tG3\n"
    )
    lab.write_study(
        key,
        genotypes=f"{key}.bed",
        phenotypes={"file": f"{key}.csv", "columns": ["mass", "ill", "bald"]},
        covariates={"file": f"{key}.csv", "columns": ["sex"]},
        genes=f"{key}_genes.bed",
        losirf=FAST_LOSIRF_SETTINGS,
    )
    lab.edit_study(key, **changes)


def add_biobank_study(lab, key, **coordinated):
    """Add a study in which `synergy` multiplies the liver's and the heart's polygenic scores.

    `ill` is its top third. Variant v belongs to the liver, heart or skin as v mod 4 is 0, 1 or 2.

    Args:
        lab: The workspace's driver.
        key: The study's key.
        **coordinated: Keys of the `coordinated` section to add or replace.

    Returns:
        The variants, their dosages of shape (n_variants, n_samples), and their additive effects.
    """
    rng, directory = np.random.default_rng(2), lab.studies_directory
    sample_count, variant_count = 4000, 120
    dosages = simulate_chromosome(rng, variant_count, sample_count, correlation=0, maf=(0.2, 0.5))
    variants = build_variant_frame(variant_count).assign(
        pos=10**6 * np.arange(1, variant_count + 1),
        chrom=np.repeat(["1", "2", "3", "4", "5", "X"], 20),
    )
    beta = rng.normal(0, 0.11, variant_count)
    scores = [
        beta[offset::4] @ (dosages[offset::4].T - dosages[offset::4].mean(axis=1)).T
        for offset in range(4)
    ]
    traits = {
        name: sum(scores) + rng.normal(0, 0.6, sample_count) for name in ("synergy", "additive")
    }
    traits["synergy"] += 2.5 * scores[0] * scores[1]
    traits["ill"] = traits["synergy"] > np.quantile(traits["synergy"], 2 / 3)
    traits["few"] = np.where(np.arange(sample_count) < 300, traits["additive"], np.nan)
    sample_ids = _make_sample_ids(sample_count, 4)
    pd.DataFrame(traits, sample_ids).to_csv(directory / f"{key}.csv")
    write_bed(directory / key, variants, sample_ids, [dosages])
    variants.assign(effect_weight=beta).to_csv(directory / "weights.csv", index=False)
    _write_tissues(directory, variants)
    settings = {
        "pcs": 2,
        "thresholds": [1, 0.01],
        "weights": {"trait": "synergy", "file": "weights.csv"},
        "tissues": ["liver.txt", "heart.bed", "skin.bed"],
    }
    files = {"genotypes": f"{key}.bed", "phenotypes": f"{key}.csv", "genes": "genes.csv"}
    lab.write_study(key, **files, coordinated=settings | coordinated)
    return variants, dosages, beta


def _write_tissues(directory, variants):
    """Write a gene per variant; the liver as a gene list; and the heart and skin as intervals."""
    genes = variants.assign(gene="Gene" + variants["marker"], start=variants["pos"] + 50_000)
    genes = genes.assign(end=genes["start"] + 9)[["gene", "chrom", "start", "end"]]
    genes.to_csv(directory / "genes.csv", index=False)
    (directory / "liver.txt").write_text("\n".join([*genes["gene"][::4].str.upper(), "LOST"]))
    for tissue, offset in (("heart", 1), ("skin", 2)):
        lines = [
            f"chr{variant.chrom}\t{variant.pos - 1}\t{variant.pos}\n"
            for variant in variants[offset::4].itertuples()
        ]
        (directory / f"{tissue}.bed").write_text("".join(lines))
