"""A small simulated expression study, with every input that the `eqtel:` section takes."""

import numpy as np
import pandas as pd

from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame

GENE_COUNT = 36
VARIANTS_PER_GENE = 40  # variants in each gene's window
PLANTED_MOTIF = "ATGAGTCC"  # the consensus of the motif that every causal variant disrupts
# Each gene's causal variant. It has an effect only for the first `_N_EGENES` genes.
CAUSAL_VARIANT_INDICES = (
    VARIANTS_PER_GENE * np.arange(GENE_COUNT) + np.arange(GENE_COUNT) * 7 % VARIANTS_PER_GENE
)
_N_EGENES = 30

# Keys of the `eqtel:` section for the annotation and validation files of `add_eqtel_study`.
ALL_OPTIONAL_INPUTS = {
    "annotations": ["dnase.bed", "noise.bed"],
    "footprints": "footprints.bed",
    "allelic_counts": "reads.tsv",
    "loops": "loops.bedpe",
    "motifs": {"matrices": "motifs.jaspar", "genome": "genome.fa"},
}


def write_expression_cohort(lab, key, n_samples, seed, *, swapped=False):
    """Write genotypes, expression and a batch covariate. A causal variant's T raises expression.

    Args:
        lab: The workspace.
        key: The stem of the file names.
        n_samples: The number of samples.
        seed: Seeds the simulation.
        swapped: Whether the genotype files count C rather than T.

    Returns:
        The variants, the dosages of T with shape (n_variants, n_samples), and the expression.
    """
    rng, n_variants = np.random.default_rng(seed), GENE_COUNT * VARIANTS_PER_GENE
    dosages = simulate_chromosome(rng, n_variants, n_samples, correlation=0.7, maf=(0.25, 0.4))
    variants = build_variant_frame(n_variants).assign(
        chrom=1, pos=5000 * np.arange(1, n_variants + 1)
    )
    sample_ids = pd.Index([f"SECRET{index:04}" for index in range(n_samples)], name="sample")
    if swapped:
        swapped_variants = variants.assign(effect_allele="C", other_allele="T")
        write_bed(lab.studies_directory / key, swapped_variants, sample_ids, [2 - dosages])
    else:
        write_bed(lab.studies_directory / key, variants, sample_ids, [dosages])

    batch = rng.integers(2, size=n_samples)
    genetic_values = dosages[CAUSAL_VARIANT_INDICES]
    genetic_values[_N_EGENES:] = 0
    log_expression = genetic_values + batch + rng.normal(size=(GENE_COUNT, n_samples))
    gene_ids = pd.Index([f"G{index}" for index in range(GENE_COUNT)], name="gene")
    expression = pd.DataFrame(np.exp(log_expression).round(4), gene_ids, sample_ids)
    expression.to_csv(lab.studies_directory / f"{key}.tsv", sep="\t")
    covariates = pd.DataFrame([np.where(batch, "late", "early")], ["batch"], sample_ids)
    covariates.to_csv(lab.studies_directory / f"{key}_covariates.csv")
    return variants, dosages, expression


def add_eqtel_study(lab, key, seed=0, *, swapped=False, **eqtel):
    """Write an expression study of 200 samples, and the files that `ALL_OPTIONAL_INPUTS` names.

    Args:
        lab: The workspace.
        key: The study's key.
        seed: Seeds the samples. The annotation files are the same for every seed.
        swapped: Whether the genotype files count C rather than T.
        **eqtel: Further keys of the `eqtel:` section.

    Returns:
        The expression, and the genes.
    """
    variants, _, expression = write_expression_cohort(lab, key, 200, seed, swapped=swapped)
    rng, positions, directory = (
        np.random.default_rng(0),
        variants["pos"].to_numpy(),
        lab.studies_directory,
    )
    starts = positions[VARIANTS_PER_GENE // 2 :: VARIANTS_PER_GENE] - 2500
    genes = pd.DataFrame(
        {"gene": expression.index, "chrom": 1, "start": starts, "end": starts + 900, "strand": "+"}
    )
    genes.to_csv(directory / "genes.csv", index=False)
    is_causal = np.isin(np.arange(len(positions)), CAUSAL_VARIANT_INDICES)
    _write_peak_files(directory, rng, positions, is_causal)
    _write_loops(directory, positions[CAUSAL_VARIANT_INDICES], starts)
    _write_allelic_counts(directory, rng, positions, is_causal)
    _write_genome(directory, rng, positions)
    _write_motifs(directory)
    section = {
        "expression": f"{key}.tsv",
        "covariates": f"{key}_covariates.csv",
        "window_kb": 100,
        "permutations": 200,
    }
    lab.write_study(
        key, build="sim", genotypes=f"{key}.bed", genes="genes.csv", eqtel=section | eqtel
    )
    return expression, genes


def _write_peak_files(directory, rng, positions, is_causal):
    """Write `dnase`, enriched for causal variants; `footprints`, a subset of it; and `noise`."""
    dnase_draws, _, noise_draws = rng.random((3, len(positions)))
    dnase = positions[(dnase_draws < 0.05) | is_causal]
    peak_centers = {
        "dnase": dnase,
        "footprints": np.union1d(positions[is_causal], dnase[::2]),
        "noise": positions[noise_draws < 0.2],
    }
    for name, centers in peak_centers.items():
        lines = [f"chr1\t{center - 5}\t{center + 5}\n" for center in centers]
        (directory / f"{name}.bed").write_text("".join(lines))


def _write_loops(directory, causal_positions, tss_positions):
    lines = [
        f"1\t{position - 9}\t{position + 9}\t1\t{tss - 9}\t{tss + 9}\n"
        for position, tss in zip(causal_positions, tss_positions, strict=True)
    ]
    (directory / "loops.bedpe").write_text("".join(lines))


def _write_allelic_counts(directory, rng, positions, is_causal):
    depth = 40
    reference_counts = rng.binomial(depth, np.where(is_causal, 0.8, 0.5))
    columns = {
        "contig": "chr1",
        "position": positions,
        "refCount": reference_counts,
        "altCount": depth - reference_counts,
    }
    pd.DataFrame(columns).to_csv(directory / "reads.tsv", sep="\t", index=False)


def _write_genome(directory, rng, positions):
    """Write a random sequence with T at each variant, and `PLANTED_MOTIF` at each causal one."""
    genome = rng.choice(np.frombuffer(b"ACGT", "u1"), positions[-1] + 100)
    genome[positions - 1] = ord("T")
    genome[positions[CAUSAL_VARIANT_INDICES, None] - 2 + np.arange(len(PLANTED_MOTIF))] = list(
        PLANTED_MOTIF.encode()
    )
    (directory / "genome.fa").write_bytes(b">chr1 simulated\n" + genome.tobytes().lower() + b"\n")


def _write_motifs(directory):
    lines = []
    for name, consensus in {"M1 planted": PLANTED_MOTIF, "M2 other": "CCCCGGGGAA"}.items():
        lines.append(f">{name}")
        for base in "ACGT":
            counts = " ".join("98" if letter == base else "1" for letter in consensus)
            lines.append(f"{base} [{counts}]")
    (directory / "motifs.jaspar").write_text("\n".join(lines))


def add_colocalising_gwas_study(lab, key):
    """Write a GWAS of 1,500 samples, with three traits to colocalise with `add_eqtel_study`.

    `shared` decreases with the causal variant of G0. `apart` increases with a different variant
    near that of G1. `beside` increases with that of G5, and has a stronger locus 300 kb away.

    Args:
        lab: The workspace.
        key: The study's key.
    """
    n_samples, seed = 1500, 9
    _, dosages, expression = write_expression_cohort(lab, key, n_samples, seed, swapped=True)
    noise = np.random.default_rng(seed).normal(size=(2, n_samples))
    traits = {
        "shared": noise[0] - 0.5 * dosages[CAUSAL_VARIANT_INDICES[0]],
        "apart": noise[1] + 0.5 * dosages[CAUSAL_VARIANT_INDICES[1] + 15],
        "beside": noise[0]
        + 0.5 * dosages[CAUSAL_VARIANT_INDICES[5]]
        + 0.9 * dosages[CAUSAL_VARIANT_INDICES[5] + 60],
    }
    pd.DataFrame(traits, expression.columns).to_csv(lab.studies_directory / f"{key}.csv")
    lab.write_study(
        key,
        build="sim",
        genotypes=f"{key}.bed",
        phenotypes=f"{key}.csv",
        gwas={"model": "linear"},
        finemap={},
    )
