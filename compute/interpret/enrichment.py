"""Enrichment tests of gene sets and annotations that count loci, and gene-level tests.

The gene-level tests are those of the lo-siRF paper (Wang et al., 2025).

The tests that count loci return a row per set or annotation, with the columns `overlap` (the number
of loci that hit it), `expected` and `neglog10p`.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.interpret.mapping import build_incidence_matrix

# Each locus is shifted to this proportion of the genes, and to at least `MIN_SHIFT_COUNT`.
SHIFT_PROPORTION = 0.1
MIN_SHIFT_COUNT = 200
SIGNIFICANCE_LEVEL = 0.05
_MIN_P = 1e-300


def compute_poisson_binomial_tail(probabilities: FloatArray, counts: IntArray) -> FloatArray:
    """Compute -log10 of the exact probability of at least `counts` hits.

    Args:
        probabilities: Each locus's probability of a hit, shape (n_loci, n_tests).
        counts: The observed numbers of hits, shape (n_tests,).
    """
    neglog10p = np.zeros(len(counts))
    magnitudes = np.ceil(np.log2(counts + 1))  # tests with similar counts share one recursion
    for magnitude in np.unique(magnitudes[counts > 0]):
        tests = np.flatnonzero(magnitudes == magnitude)
        tails = np.zeros((counts[tests].max() + 1, len(tests)))
        tails[0] = 1
        for probability in probabilities[:, tests]:
            tails[1:] += probability * (tails[:-1] - tails[1:])
        neglog10p[tests] = -np.log10(tails[counts[tests], np.arange(len(tests))].clip(_MIN_P, 1))
    return neglog10p + 0.0  # turns -0.0 into 0.0


def compute_locus_enrichment(
    locus_genes: sparse.csr_array, gene_sizes: FloatArray, gene_sets: sparse.csr_array
) -> pd.DataFrame:
    """Test how many loci contain a gene of each set.

    Under the null, a locus's pattern of genes is shifted along the genome, to the offsets where the
    genes' total size is closest to the observed one. An offset is weighted by that total size, as
    a variant's probability of falling there would be.

    Args:
        locus_genes: An incidence matrix, shape (n_loci, n_genes), with genes in genome order.
        gene_sizes: In base pairs, shape (n_genes,).
        gene_sets: An incidence matrix, shape (n_genes, n_sets).
    """
    n_genes = len(gene_sizes)
    probabilities = np.zeros((locus_genes.shape[0], gene_sets.shape[1]))
    shift_count = min(max(MIN_SHIFT_COUNT, int(SHIFT_PROPORTION * n_genes)), n_genes)
    for locus, genes in enumerate(np.split(locus_genes.indices, locus_genes.indptr[1:-1])):
        if not len(genes):
            continue
        total_sizes = np.sum([np.roll(gene_sizes, -gene) for gene in genes], axis=0)
        mismatches = np.abs(np.log(total_sizes / total_sizes[0]))
        max_mismatch = np.partition(mismatches, shift_count - 1)[shift_count - 1]
        shifts = np.flatnonzero(mismatches <= max_mismatch)
        shifted_genes = build_incidence_matrix(
            np.arange(len(shifts)).repeat(len(genes)),
            (shifts[:, None] + genes).ravel() % n_genes,
            (len(shifts), n_genes),
        )
        weights = total_sizes[shifts]
        probabilities[locus] = weights @ (shifted_genes @ gene_sets).sign() / weights.sum()
    return _test_hit_counts((locus_genes @ gene_sets).toarray() > 0, probabilities)


def compute_domain_enrichment(
    lead_domains: sparse.csr_array,
    background_domains: sparse.csr_array,
    gene_sets: sparse.csr_array,
) -> pd.DataFrame:
    """Run GREAT's binomial test over the genes' regulatory domains.

    Args:
        lead_domains: The domains that contain each lead variant, shape (n_leads, n_genes).
        background_domains: The same for each background variant.
        gene_sets: An incidence matrix, shape (n_genes, n_sets).
    """
    hits = (lead_domains @ gene_sets).toarray() > 0
    background_hits = (background_domains @ gene_sets).sign().sum(axis=0)
    return _test_hit_counts(hits, (background_hits + hits) / (background_domains.shape[0] + 1))


def compute_matched_enrichment(
    lead_hits: BoolArray, pool_hits: BoolArray, controls: IntArray
) -> pd.DataFrame:
    """Test annotations against control variants that are matched to each lead variant.

    Args:
        lead_hits: Shape (n_leads, n_annotations).
        pool_hits: The same for the pool of control variants.
        controls: Each lead's controls as rows of `pool_hits`, shape (n_leads, n_controls).
    """
    control_hits = np.array([pool_hits[rows].sum(axis=0) for rows in controls])
    return _test_hit_counts(lead_hits, (control_hits + lead_hits) / (controls.shape[1] + 1))


def compute_fisher_neglog10p(
    overlap: np.ndarray, n_annotated: np.ndarray, n_selected: np.ndarray | int, n_total: int
) -> FloatArray:
    """Compute -log10 p of Fisher's exact test, one-sided for enrichment.

    Args:
        overlap: The number of selected items that are annotated.
        n_annotated: The number of annotated items.
        n_selected: The number of selected items.
        n_total: The number of items.
    """
    from scipy import stats  # slow to import

    p = stats.hypergeom.sf(np.rint(overlap) - 1, n_total, np.rint(n_annotated), n_selected)
    return 0.0 - np.log10(np.nan_to_num(p, nan=1).clip(_MIN_P, 1))  # unary minus would give -0.0


def compute_gene_enrichment(is_selected: BoolArray, gene_sets: sparse.csr_array) -> FloatArray:
    """Compute each set's -log10 p by Fisher's exact test, which assumes independent genes.

    Args:
        is_selected: Shape (n_genes,).
        gene_sets: An incidence matrix, shape (n_genes, n_sets).
    """
    overlap, set_sizes = is_selected @ gene_sets, gene_sets.sum(axis=0)
    return compute_fisher_neglog10p(overlap, set_sizes, int(is_selected.sum()), len(is_selected))


def rank_regulators(results: pd.DataFrame) -> pd.DataFrame:
    """Rank regulators as ChEA3 does: by significant libraries, then by mean scaled rank.

    Args:
        results: A row per gene set, with the columns `regulator`, `library` and `neglog10p`.
    """
    best = results.groupby(["regulator", "library"])["neglog10p"].max().round(9)
    ranks = best.groupby("library").rank(method="dense", ascending=False)
    by_library = pd.DataFrame(
        {
            "scaled_rank": ranks / ranks.groupby("library").transform("max"),
            "is_significant": best > -np.log10(SIGNIFICANCE_LEVEL),
        }
    )
    regulators = by_library.groupby("regulator").agg(
        n_libraries=("is_significant", "size"),
        n_significant=("is_significant", "sum"),
        mean_scaled_rank=("scaled_rank", "mean"),
    )
    ordered = regulators.sort_values(["n_significant", "mean_scaled_rank"], ascending=[False, True])
    return ordered.reset_index().assign(rank=np.arange(len(ordered)) + 1)


def compute_coassociation(
    gene_terms: sparse.csr_array, pairs: IntArray, reference_genes: IntArray
) -> pd.DataFrame:
    """Score gene pairs by the Jaccard index of their terms.

    Args:
        gene_terms: An incidence matrix, shape (n_genes, n_terms).
        pairs: Gene indices, shape (n_pairs, 2).
        reference_genes: The indices of the genes whose pairs form the null distribution.

    Returns:
        A row per pair, with its `score`, the proportion `rank_p` of the `n_pairs` reference pairs
        that score at least as high, and the indices of its `shared` terms.
    """
    term_counts, (first, second) = gene_terms.sum(axis=1).astype(float), pairs.T
    shared = gene_terms[first].multiply(gene_terms[second]).tocsr()
    scores = _compute_jaccard(np.diff(shared.indptr), term_counts[first], term_counts[second])

    reference_terms, reference_counts = gene_terms[reference_genes], term_counts[reference_genes]
    overlaps = sparse.triu(reference_terms @ reference_terms.T, 1, "coo")
    null_scores = np.sort(
        _compute_jaccard(
            overlaps.data, reference_counts[overlaps.row], reference_counts[overlaps.col]
        )
    )
    n_pairs = len(reference_genes) * (len(reference_genes) - 1) // 2
    tail_counts = np.maximum(len(null_scores) - null_scores.searchsorted(scores - 1e-9), 1)
    return pd.DataFrame(
        {
            "score": scores,
            "rank_p": np.where(scores > 0, tail_counts / max(n_pairs, 1), 1),
            "n_pairs": n_pairs,
            "shared": np.split(shared.indices, shared.indptr[1:-1]),
        }
    )


def _test_hit_counts(hits: BoolArray, probabilities: FloatArray) -> pd.DataFrame:
    counts = hits.sum(axis=0)
    neglog10p = compute_poisson_binomial_tail(probabilities, counts)
    return pd.DataFrame(
        {"overlap": counts, "expected": probabilities.sum(axis=0), "neglog10p": neglog10p}
    )


def _compute_jaccard(overlap: FloatArray, size_a: FloatArray, size_b: FloatArray) -> FloatArray:
    return overlap / np.maximum(size_a + size_b - overlap, 1)
