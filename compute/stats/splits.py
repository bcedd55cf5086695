"""Random partitions of samples that keep relatives together."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from compute.core.arrays import IntArray
from compute.core.errors import UntestableError


def label_connected_components(n_nodes: int, edges: IntArray) -> IntArray:
    """Return the zero-based index of each node's connected component, such as a sample's family.

    Args:
        n_nodes: The number of nodes.
        edges: The node indices of the undirected edges, shape (n_edges, 2).
    """
    graph = sparse.coo_array((np.ones(len(edges)), edges.T), (n_nodes, n_nodes))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    return labels.astype(np.int64)


def split_samples(
    n_samples: int, related_pairs: IntArray, proportions: Sequence[float], rng: np.random.Generator
) -> IntArray:
    """Assign samples to partitions at random, without dividing any family.

    Families are assigned from the largest down, each to the partition with the most capacity left.

    Args:
        n_samples: The number of samples.
        related_pairs: The sample indices of relatives, shape (n_pairs, 2).
        proportions: The relative size of each partition. They need not sum to 1.
        rng: The random generator.

    Returns:
        The zero-based partition of each sample.

    Raises:
        UntestableError: If one family exceeds both the largest partition and half of the samples.
    """
    family_of_sample = label_connected_components(n_samples, related_pairs)
    family_sizes = np.bincount(family_of_sample)
    capacity = n_samples * np.divide(proportions, sum(proportions))
    if family_sizes.max() > max(capacity.max(), n_samples / 2):
        raise UntestableError(
            f"One family holds {family_sizes.max():,} of the {n_samples:,} samples, so they cannot "
            "be split into unrelated partitions."
        )
    shuffled = rng.permutation(len(family_sizes))
    partition_of_family = np.empty(len(family_sizes), int)
    for family in shuffled[np.argsort(-family_sizes[shuffled], kind="stable")]:
        partition = capacity.argmax()
        partition_of_family[family] = partition
        capacity[partition] -= family_sizes[family]
    return partition_of_family[family_of_sample]
