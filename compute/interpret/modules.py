"""Co-expression modules by the hybrid dynamic tree cut, at a deep split of 2.

See Langfelder, Zhang and Horvath (2008).
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads `scipy.cluster`, which is slow to import, on first use

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel

UNASSIGNED = 0  # the label of a gene that is in no module
# As proportions of the dendrogram's height:
_MAX_CORE_SCATTER = 0.82
_MIN_GAP = 0.135  # between a core's scatter and the height at which its branch merges


@dataclass
class _Branch:
    genes: list[int]  # in order of merging; empty if the branch contains several modules
    size: int = 1


def cut_dynamic_tree(distances: FloatArray, min_size: int) -> IntArray:
    """Cluster genes by average linkage, and return each one's module label, or `UNASSIGNED`.

    Args:
        distances: Between all pairs of genes, in SciPy's condensed order.
        min_size: The fewest genes in a module.
    """
    tree = scipy.cluster.hierarchy.linkage(distances, "average")
    n_genes = len(tree) + 1
    base_height = tree[max(round(0.05 * len(tree)), 1) - 1, 2]
    cut_height = base_height + 0.99 * (tree[-1, 2] - base_height)
    max_scatter = base_height + _MAX_CORE_SCATTER * (cut_height - base_height)
    min_gap = _MIN_GAP * (cut_height - base_height)

    def is_module(branch: _Branch, merge_height: float) -> bool:
        if branch.size < min_size:
            return False
        scatter = _compute_core_scatter(distances, n_genes, branch, min_size)
        return bool(scatter < max_scatter and merge_height - scatter > min_gap)

    branches, modules = {gene: _Branch([gene]) for gene in range(n_genes)}, []
    for node, (left, right, height, size) in enumerate(tree[tree[:, 2] <= cut_height], n_genes):
        children = branches.pop(int(left)), branches.pop(int(right))
        smaller, larger = sorted(children, key=lambda branch: branch.size)
        if smaller.genes and not is_module(smaller, height):
            parent = _absorb_branch(larger, smaller)
        elif larger.genes and not is_module(larger, height):
            parent = _absorb_branch(smaller, larger)
        else:
            modules += [branch for branch in (smaller, larger) if branch.genes]
            parent = _Branch([])
        parent.size, branches[node] = int(size), parent
    modules += [
        branch for branch in branches.values() if branch.genes and is_module(branch, cut_height)
    ]
    labels = np.full(n_genes, UNASSIGNED)
    for label, module in enumerate(modules, 1):
        labels[module.genes] = label
    return _assign_remaining_genes(distances, labels, cut_height) if modules else labels


def compute_eigengene(expression: np.ndarray) -> FloatArray:
    """Compute a module's first principal component, signed to agree with its mean expression.

    Args:
        expression: From `normalize_expression`, shape (n_genes, n_samples).
    """
    component = np.linalg.svd(expression, full_matrices=False)[2][0]
    return component * np.copysign(1, expression.mean(axis=0) @ component)


def merge_close_modules(expression: np.ndarray, labels: IntArray, merge_height: float) -> IntArray:
    """Merge the modules with correlated eigengenes, and relabel them from largest to smallest.

    Args:
        expression: From `normalize_expression`, shape (n_genes, n_samples).
        labels: Each gene's module, or `UNASSIGNED`.
        merge_height: The distance 1 - r within which eigengenes are merged.
    """
    modules = np.setdiff1d(labels, UNASSIGNED)
    while len(modules) > 1:
        eigengenes = [compute_eigengene(expression[labels == module]) for module in modules]
        tree = scipy.cluster.hierarchy.linkage(eigengenes, "average", "correlation")
        clusters = scipy.cluster.hierarchy.fcluster(tree, merge_height, "distance")
        if clusters.max() == len(modules):
            break
        labels = np.where(labels == UNASSIGNED, UNASSIGNED, clusters[modules.searchsorted(labels)])
        modules = np.setdiff1d(labels, UNASSIGNED)
    size_ranks = np.argsort(np.argsort(-np.bincount(labels)[1:], kind="stable"))
    return np.append(UNASSIGNED, size_ranks + 1)[labels]


def _absorb_branch(target: _Branch, absorbed: _Branch) -> _Branch:
    """Return `target` with the genes of `absorbed`, which stay unassigned if it is composite."""
    if target.genes:
        target.genes += absorbed.genes
    return target


def _compute_core_scatter(
    distances: FloatArray, n_genes: int, branch: _Branch, min_size: int
) -> float:
    """Return the mean distance among the genes that merged into a branch first."""
    min_core_size = min_size / 2 + 1
    core_size = int(min_core_size + np.sqrt(max(branch.size - min_core_size, 0)))
    core = np.array(branch.genes[:core_size])
    sums = _sum_distances_by_label(distances, n_genes, core, core, np.zeros_like(core))
    return sums.mean() / (len(core) - 1)


def _assign_remaining_genes(distances: FloatArray, labels: IntArray, cut_height: float) -> IntArray:
    """Add each unassigned gene to the module that is nearest on average, if it is near enough."""
    n_genes, assigned, sizes = len(labels), np.flatnonzero(labels), np.bincount(labels)[1:]
    sums = _sum_distances_by_label(
        distances, n_genes, np.arange(n_genes), assigned, labels[assigned]
    )[:, 1:]
    diameters = np.array(
        [sums[labels == index + 1, index].max() / (size - 1) for index, size in enumerate(sizes)]
    )
    mean_distances = sums / sizes
    nearest = mean_distances.argmin(axis=1)
    is_near = mean_distances.min(axis=1) < np.maximum(diameters[nearest], cut_height)
    return np.where((labels == UNASSIGNED) & is_near, nearest + 1, labels)


@kernel
def _sum_distances_by_label(
    distances: FloatArray, n_genes: int, genes: IntArray, targets: IntArray, target_labels: IntArray
) -> FloatArray:
    """Sum each gene's condensed distances to `targets` by label; shape (len(genes), n_labels)."""
    sums = np.zeros((len(genes), target_labels.max() + 1))
    for row, gene in enumerate(genes):
        for index, target in enumerate(targets):
            low, high = min(gene, target), max(gene, target)
            if low < high:
                offset = low * n_genes - low * (low + 1) // 2 + high - low - 1
                sums[row, target_labels[index]] += distances[offset]
    return sums
