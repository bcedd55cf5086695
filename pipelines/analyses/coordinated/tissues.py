"""The variants of each tissue, and the tests of coordinated epistasis through them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compute.coordinated.original_tests import OriginalTests
from compute.coordinated.trait import ChromosomeScores
from compute.core.arrays import BoolArray
from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.genome.intervals import is_in_intervals
from compute.stats.pvalues import compute_bonferroni_threshold
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.id_lists import read_gene_lists
from pipelines.readers.annotations.intervals import AnnotationFile, is_interval_file, read_intervals
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.errors import InterlociError

MAX_TISSUES = 200
_KEY_COLUMNS = ["trait", "external", "tissue", "other_tissue"]
_STATISTIC_COLUMNS = ["explained", "df", "enrichment_z", "neglog10p"]


def read_tissues(
    specs: list[AnnotationFile],
    directory: Path,
    build: str | None,
    genes: pd.DataFrame | None,
    flank_bp: float,
    log_message: Callable[[str], None],
) -> dict[str, pd.DataFrame]:
    """Return each tissue's intervals by name.

    Files with the same name are pooled, so that several histone marks can define one tissue.

    Args:
        specs: Files of intervals, or of gene lists.
        directory: The study file's directory.
        build: The study's `build`.
        genes: The study's rows of the table `genes`, which gene lists require.
        flank_bp: Extends each listed gene on both sides.
        log_message: Receives a description of each file of gene lists.
    """
    interval_batches: dict[str, list[pd.DataFrame]] = {}
    for spec in specs:
        file, file_name = spec.resolve_file(directory), spec.get_name(directory)
        if is_interval_file(file):
            intervals = read_intervals(file, spec, build).coordinates
            interval_batches.setdefault(file_name, []).append(intervals)
            continue
        if genes is None:
            raise file.make_error(
                "it lists genes, so add `genes` to the study, or give intervals as BED."
            )
        gene_lists, description = read_gene_lists(file, genes)
        log_message(description)
        gene_windows = genes[["chrom"]].assign(
            first_pos=(genes["first_pos"] - int(flank_bp)).clip(lower=1),
            last_pos=genes["last_pos"] + int(flank_bp),
        )
        for list_name, is_listed in gene_lists.items():
            batches = interval_batches.setdefault(list_name or file_name, [])
            if is_listed.any():
                batches.append(gene_windows[is_listed])
    names = [name for name, batches in interval_batches.items() if batches]
    if len(names) > MAX_TISSUES:
        raise InterlociError(
            f"`coordinated.tissues` has {len(names):,} tissues, and the limit is {MAX_TISSUES}."
        )
    return {name: pd.concat(interval_batches[name]) for name in names}


def find_tissue_variants(
    tissues: dict[str, pd.DataFrame], variants: pd.DataFrame
) -> dict[str, BoolArray]:
    """Return, by tissue, a mask of the variants inside its intervals.

    Args:
        tissues: The result of `read_tissues`.
        variants: Has columns `chrom` and `pos`.
    """
    chromosomes = variants["chrom"].unique()
    for name, intervals in tissues.items():
        require_shared_chromosome(name, intervals["chrom"].unique(), "the genotypes", chromosomes)
    return {name: is_in_intervals(variants, intervals) for name, intervals in tissues.items()}


@dataclass(frozen=True)
class TissueScores:
    """One trait's tissue-specific scores from one set of weights.

    Attributes:
        is_external: Whether the weights are those that replicate the trait's primary scores.
        original_tests: The published tests of the genome-wide scores.
        by_tissue: The scores from each tissue's variants.
        sign: The sign of the genome-wide coordination.
    """

    is_external: bool
    original_tests: OriginalTests
    by_tissue: dict[str, ChromosomeScores]
    sign: float


def tabulate_tissue_tests(
    context: AnalysisContext[Any], trait: str, sources: list[TissueScores]
) -> pd.DataFrame:
    """Test each tissue, and then each pair of the tissues that are significant in any source.

    Args:
        context: The running analysis, which gets a note for each test that cannot be done.
        trait: The trait's name.
        sources: Its scores from at least one set of weights.

    Returns:
        Rows of `ce_tissues`, without `significant`.
    """
    rows = []

    def add_test(source: TissueScores, *tissues: str) -> float:
        """Append the row of one tissue or a pair, and return its -log10 p, or 0 if untestable."""
        scores = [source.by_tissue[tissue] for tissue in tissues]
        try:
            effect = source.original_tests.test_tissues(*scores)
        except UntestableError as reason:
            context.add_note(f"`{'` with `'.join(tissues)}` is not tested: {reason}.", trait=trait)
            return 0
        if len(tissues) == 1:
            outcome = source.original_tests.outcome
            correlation = scores[0].compute_partial_correlation(outcome.values, outcome.basis)
            other_tissue = ""
        else:
            correlation, other_tissue = np.nan, tissues[1]
        statistics = correlation**2, effect.df, source.sign * effect.pooled_z, effect.neglog10p
        rows.append((trait, source.is_external, tissues[0], other_tissue, *statistics))
        return effect.neglog10p

    significant_tissues = []
    for tissue in sources[0].by_tissue:
        neglog10p = max(add_test(source, tissue) for source in sources)
        if neglog10p >= compute_bonferroni_threshold(len(sources[0].by_tissue)):
            significant_tissues.append(tissue)
    for pair, source in product(combinations(significant_tissues, 2), sources):
        add_test(source, *pair)
    return pd.DataFrame(rows, columns=[*_KEY_COLUMNS, *_STATISTIC_COLUMNS])


def tabulate_permuted_tissue_tests(
    sources: list[TissueScores], permutation_count: int, seed: int
) -> pd.DataFrame:
    """Repeat each tissue's test with its scores permuted among the samples, as a negative control.

    Args:
        sources: One trait's scores from each set of weights.
        permutation_count: The number of permutations per tissue.
        seed: Seeds the permutations.

    Returns:
        Rows of `ce_tissue_permutations`. An untestable tissue has none.
    """
    rows = []
    for source, permutation in product(sources, range(1, permutation_count + 1)):
        for tissue, scores in source.by_tissue.items():
            rng = create_chunk_rng(seed, f"tissue {tissue}", permutation)
            permuted = scores.subset_samples(rng.permutation(len(scores.values)))
            with suppress(UntestableError):
                effect = source.original_tests.test_tissues(permuted)
                rows.append((source.is_external, tissue, permutation, effect.neglog10p))
    return pd.DataFrame(rows, columns=["external", "tissue", "permutation", "neglog10p"])


def mark_significant_tissues(tests: pd.DataFrame, tissue_count: int) -> pd.DataFrame:
    """Add the column `significant`, with a Bonferroni correction.

    Args:
        tests: The rows of `tabulate_tissue_tests` for every trait. A pair of tissues is corrected
            for the number of pairs among them that have the same `external`.
        tissue_count: The number of tissues, for which a single tissue is corrected.
    """
    is_pair = tests["other_tissue"] != ""
    test_counts = is_pair.groupby(tests["external"]).transform("sum").where(is_pair, tissue_count)
    thresholds = test_counts.map(compute_bonferroni_threshold)
    return tests.assign(significant=tests["neglog10p"] >= thresholds)
