"""Mapping against slow references, enrichment by simulation, and networks against R's WGCNA."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from compute.genome.intervals import find_interval_overlaps
from compute.interpret import enrichment, network
from compute.interpret.mapping import GeneMap
from compute.interpret.modules import cut_dynamic_tree, merge_close_modules
from compute.stats.matching import find_matched_controls
from testing.oracles.wgcna import run_wgcna
from testing.simulations.interpret import ReactomePathways


def test_interval_overlaps_equal_a_brute_force_search():
    first, length, positions = np.random.default_rng(0).integers(0, 40, (3, 50))
    last = first + length - 5
    expected = np.argwhere((first[:, None] <= positions) & (positions <= last[:, None]))
    assert sorted(zip(*find_interval_overlaps(first, last, positions), strict=True)) == list(
        map(tuple, expected)
    )


def test_regions_and_domains_follow_the_strand():
    genes = GeneMap(np.array([10_000, 50_000]), np.array([20_000, 60_000]), np.array([False, True]))
    positions = np.array([4999, 9000, 11_001, 20_500, 58_999, 59_000, 61_000, 1_060_000, 1_060_001])
    assert list(genes.classify_regions(positions)[[0, 1, 2, 3, 6]]) == [
        "intergenic",
        "upstream",
        "in a gene",
        "downstream",
        "upstream",
    ]
    domains = [[1, 0], [1, 0], [1, 1], [1, 1], [1, 1], [0, 1], [0, 1], [0, 1], [0, 0]]
    assert genes.find_regulatory_domains(positions).toarray().tolist() == domains


def test_poisson_binomial_tail_is_accurate_for_small_p():
    probabilities = np.random.default_rng(0).uniform(0, 0.1, (60, 5))
    counts = np.array([0, 1, 4, 17, 60])
    expected = [
        stats.poisson_binom(p).pmf(np.arange(count, 61)).sum()
        for p, count in zip(probabilities.T, counts, strict=True)
    ]
    np.testing.assert_allclose(
        enrichment.compute_poisson_binomial_tail(probabilities, counts),
        -np.log10(expected),
        atol=1e-9,
    )


@pytest.fixture(scope="module")
def pathways(data):
    return ReactomePathways.read(data)


def test_random_loci_are_calibrated_where_fishers_test_is_not(pathways):
    rng = np.random.default_rng(0)
    runs = [pathways.compute_enrichment(rng, pathways.draw_positions(rng, 100)) for _ in range(15)]
    actual, fisher = (np.array([run[name] for run in runs]) for name in ("neglog10p", "fisher"))
    threshold = np.log10(20 * len(pathways.names))
    assert 0.005 < np.mean(actual > -np.log10(0.05)) < 0.05
    assert actual.max() < threshold < fisher.max()


def test_enriched_pathway_is_significant_and_a_single_gene_cluster_is_not(pathways):
    rng, pathway_index = np.random.default_rng(1), pathways.names.index("Muscle contraction")
    pathway_positions = pathways.gene_map.first_positions[
        rng.choice(pathways.gene_sets[:, [pathway_index]].nonzero()[0], 20)
    ]
    results = pathways.compute_enrichment(
        rng, np.append(pathway_positions, pathways.draw_positions(rng, 80))
    )
    assert (results["neglog10p"].idxmax(), results["neglog10p"][pathway_index] > 10) == (
        pathway_index,
        True,
    )
    cluster = pathways.gene_map.first_positions[
        pathways.genes["symbol"].str.fullmatch("KRTAP10-.*")
    ]
    results = pathways.compute_enrichment(rng, cluster).iloc[pathways.names.index("Keratinization")]
    assert (results["overlap"], results["neglog10p"] < 3, results["fisher"] > 10) == (1, True, True)


def test_matching_controls_for_annotations_confounded_with_ld():
    rng = np.random.default_rng(0)
    proxy_counts = np.append(rng.uniform(5, 10, 200), rng.uniform(0, 10, 3000))[:, None]
    hits = rng.random((3200, 300)) < proxy_counts / 20
    hits[:200, 0] |= rng.random(200) < 0.4
    results = enrichment.compute_matched_enrichment(
        hits[:200], hits[200:], find_matched_controls(proxy_counts[:200], proxy_counts[200:], 100)
    )
    assert results["neglog10p"][0] > 6
    assert 0.01 < np.mean(results["neglog10p"][1:] > -np.log10(0.05)) < 0.09


def test_regulators_rank_by_libraries_and_then_by_scaled_rank():
    rows = [
        ("A", 1, 9),
        ("A", 1, 0),
        ("B", 1, 2),
        ("C", 1, 2),
        ("D", 1, 0),
        ("B", 2, 3),
        ("A", 2, 1),
    ]
    results = enrichment.rank_regulators(
        pd.DataFrame(rows, columns=["regulator", "library", "neglog10p"])
    )
    assert list(results["regulator"]) == ["B", "A", "C", "D"]
    assert list(results["mean_scaled_rank"]) == pytest.approx([7 / 12, 2 / 3, 2 / 3, 1])


def test_coassociation_is_jaccards_index_ranked_among_all_pairs():
    terms = np.random.default_rng(0).random((30, 12)) < 0.2
    pairs = np.array(list(combinations(range(30), 2)))
    scores = np.array(
        [(terms[a] & terms[b]).sum() / max((terms[a] | terms[b]).sum(), 1) for a, b in pairs]
    )
    results = enrichment.compute_coassociation(sparse.csr_array(1.0 * terms), pairs, np.arange(30))
    np.testing.assert_allclose(
        results[["score", "rank_p"]].T, [scores, (scores >= scores[:, None]).mean(axis=1)]
    )


@pytest.mark.parametrize(("signed", "power"), [(False, 6), (True, 12)])
def test_network_and_modules_agree_with_wgcna(data, require_r_package, signed, power):
    require_r_package("WGCNA")
    values = (
        pd.read_csv(data / "coexpression/smith2008_glucose.tsv.gz", sep="\t")
        .select_dtypes("number")
        .to_numpy()[:1200]
    )
    reference, expression = (
        run_wgcna(values, power, signed=signed),
        network.normalize_expression(values),
    )
    adjacency = network.SoftThreshold(power, signed).compute_adjacency(expression)
    distances = network.compute_overlap_distances(adjacency)
    for actual, name in (
        (squareform(adjacency, checks=False), "adjacency"),
        (1 - distances, "overlap"),
    ):
        np.testing.assert_allclose(
            actual, squareform(reference[name].reshape(1200, -1), checks=False), 1e-4, 1e-9
        )
    np.testing.assert_allclose(
        network.compute_scale_free_fits(expression, signed=signed)["fit"],
        reference["fits"],
        atol=0.01,
    )
    cut = cut_dynamic_tree(distances, 30)
    assert adjusted_rand_score(cut, reference["cut"]) > 0.9
    assert (
        adjusted_rand_score(merge_close_modules(expression, cut, 0.25), reference["merged"]) > 0.9
    )


def test_edge_changes_rank_among_all_pairs_and_only_permutation_p_is_calibrated():
    rng, threshold, module = (
        np.random.default_rng(0),
        network.SoftThreshold(6),
        np.arange(1100) // 2,
    )
    values = [
        rng.normal(size=(550, n))[module] * 1.5 + rng.normal(size=(1100, n)) for n in (60, 90)
    ]
    values[1] = 3 * values[1] + 5
    values[1][0] = rng.normal(size=90)
    conditions, pairs = (
        list(map(network.normalize_expression, values)),
        np.arange(1100).reshape(-1, 2),
    )
    a, b = (stats.zscore(squareform(np.corrcoef(matrix) ** 6, checks=False)) for matrix in values)
    expected = squareform(b - a)[*pairs.T]
    results = network.compare_edge_weights(conditions, threshold, pairs)
    np.testing.assert_allclose(results["change"], expected, atol=1e-2)
    np.testing.assert_allclose(
        results["rank_p"][:20],
        [np.mean(abs(b - a) >= abs(change)) for change in expected[:20]],
        atol=1e-5,
    )
    p = network.compute_permutation_p(conditions, pairs, 300, rng)
    assert p[0] < 0.02 < np.mean(p < 0.05) < 0.08
    assert np.mean(results["rank_p"] < 0.05) > 0.9
    conditions[1][600:] = conditions[1][600]  # a module that one condition gains
    assert (
        list(network.compute_permutation_p(conditions, pairs[1:300], 300, rng) < 0.05).count(True)
        < 25
    )


def test_edge_weight_is_ranked_among_all_pairs_of_its_network():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1100, 30))
    values[1050] = values[3] + 0.1 * rng.normal(size=30)
    pairs, threshold = np.array([[3, 1050], [0, 1], [7, 900]]), network.SoftThreshold(6)
    actual = network.rank_edge_weights(network.normalize_expression(values), threshold, pairs)
    weights = np.abs(np.corrcoef(values)) ** 6
    all_weights = weights[np.triu_indices(1100, 1)]
    expected = [np.mean(all_weights >= weights[a, b]) for a, b in pairs]
    np.testing.assert_allclose(actual["rank_p"], expected, rtol=1e-3)
