"""Measure the GWAS's type I error under population structure, relatedness and case imbalance.

Every trait is simulated from the odd chromosomes, so the tests on the even ones are null. The real
genotypes need INTERLOCI_TEST_DATA.
"""

import numpy as np
from scipy import stats

from benchmarks.datasets import get_test_data_directory
from benchmarks.reporting import print_row
from compute.simulation.genotypes import simulate_sibships, simulate_trait
from testing.gwas import run_gwas
from testing.studies.cohorts import read_bed

N_TRAITS = 20
HERITABILITY = 0.6
TAIL_ALPHA = 1e-3
N_CHROMOSOMES = 20  # of the simulated families
VARIANTS_PER_CHROMOSOME = 500


def report_calibration(
    label: str,
    dosages: np.ndarray,
    chroms: np.ndarray,
    prevalence: float | None = None,
    **options: object,
) -> None:
    """Print the genomic inflation and the tail excess, without and then with a mixed model.

    The tail excess is the observed over the expected number of p-values below `TAIL_ALPHA`.

    Args:
        label: The row's label.
        dosages: Shape (n_variants, n_samples).
        chroms: Each variant's chromosome number.
        prevalence: If given, the traits are binary with this proportion of cases.
        **options: Passed to `run_gwas`.
    """
    rng = np.random.default_rng(1)
    is_null = chroms % 2 == 0
    traits = np.column_stack(
        [simulate_trait(rng, dosages[~is_null], HERITABILITY)[0] for _ in range(N_TRAITS)]
    )
    if prevalence:
        traits = traits > np.quantile(traits, 1 - prevalence, axis=0)
        options["binary"] = range(N_TRAITS)
    cells = []
    for kinship_chroms in (None, chroms):
        results = run_gwas(dosages, traits, chroms=kinship_chroms, min_maf=0.01, **options)
        neglog10p = results["neglog10p"].dropna()
        null_p = 10 ** -neglog10p[is_null[neglog10p.index.get_level_values("variant")]]
        inflation = stats.chi2.isf(null_p.median(), 1) / stats.chi2.median(1)
        tail_excess = (null_p < TAIL_ALPHA).mean() / TAIL_ALPHA
        cells += [f"{inflation:.2f}", f"{tail_excess:.2f}"]
    print_row(label, *cells)


def main() -> None:
    """Print one row per cohort and type of trait."""
    prefix = get_test_data_directory() / "1000g-genomewide/1kg_phase1_thinned"
    variants, _, dosages = read_bed(prefix)
    chroms = variants["chrom"].to_numpy()
    report_calibration("1000 Genomes, 1,092 samples", dosages, chroms)
    report_calibration("The same, `solver: iterative`", dosages, chroms, solver="iterative")
    report_calibration("The same, binary, 20% cases", dosages, chroms, prevalence=0.2)

    rng = np.random.default_rng(1)
    chroms = np.repeat(np.arange(N_CHROMOSOMES), VARIANTS_PER_CHROMOSOME)

    def simulate_families(n_families: int, family_size: int) -> np.ndarray:
        return simulate_sibships(
            rng, N_CHROMOSOMES, VARIANTS_PER_CHROMOSOME, n_families, family_size
        )

    report_calibration("200 families of 5 sibs", simulate_families(200, 5), chroms)
    dosages = simulate_families(1000, 5)
    report_calibration("1,000 families of 5 sibs", dosages, chroms)
    report_calibration("The same, binary, 20% cases", dosages, chroms, prevalence=0.2)
    report_calibration("The same, binary, 1% cases", dosages, chroms, prevalence=0.01)
    report_calibration("25 families of 100 sibs", simulate_families(25, 100), chroms)


if __name__ == "__main__":
    main()
