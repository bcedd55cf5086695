"""Genotype probabilities at markers and pseudomarkers, by the forward-backward algorithm."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.compiled import kernel
from compute.qtl.cross import CallArray, ChromosomeCalls, Cross
from compute.qtl.models import GenotypeClasses, define_genotype_classes, iter_markov_chains
from compute.qtl.transitions import compute_recombination_fractions

_SAME_POSITION_CM = 5e-7  # half the resolution at which positions are stored


@dataclass(frozen=True)
class GenotypeProbabilities:
    """The probabilities along one chromosome, given all of its markers.

    Attributes:
        name: The chromosome's name.
        positions: In cM, ascending. Markers can share a position.
        variants: The variant index of the marker at each position, or -1 for a pseudomarker.
        classes: The genotypes or founders.
        values: Shape (n_positions, n_samples, n_classes).
        transitions: If requested, P(class at the next position | class at this one, calls), shape
            (n_positions - 1, n_samples, n_classes, n_classes).
    """

    name: str
    positions: FloatArray
    variants: IntArray
    classes: GenotypeClasses
    values: FloatArray
    transitions: FloatArray | None = None

    def build_predictors(self, samples: IntArray) -> FloatArray:
        """Return a QTL's predictors for `samples`, shape (n_positions, df, n_samples)."""
        return self.classes.contrasts.T @ self.values.take(samples, axis=1).transpose(0, 2, 1)

    def count_predictors(self, samples: IntArray) -> int:
        """Return a QTL's degrees of freedom, counting only the classes that `samples` can have."""
        is_possible = self.values[0, samples].any(axis=0)
        return int(self.classes.contrasts[is_possible].any(axis=0).sum())

    def build_group_indicators(self, samples: IntArray) -> FloatArray:
        """Return the covariates that X needs for `samples`, shape (n_samples, n_groups - 1)."""
        groups = self.classes.sample_groups[samples]
        return (groups[:, None] == np.unique(groups)[1:]).astype(float)


def insert_pseudomarkers(
    marker_positions: FloatArray, step_cm: float
) -> tuple[FloatArray, IntArray, BoolArray]:
    """Merge the markers with a grid that starts at the first of them.

    Args:
        marker_positions: In cM, ascending.
        step_cm: The spacing of the grid. If 0, the grid is the distinct marker positions.

    Returns:
        The positions; each one's marker index, or -1; and whether each is on the grid.
    """
    grid = np.unique(marker_positions.round(6))
    if step_cm:
        step_count = int((np.ptp(marker_positions) + _SAME_POSITION_CM) // step_cm)
        grid = marker_positions[0] + step_cm * np.arange(step_count + 1)
    next_markers = np.searchsorted(marker_positions, grid - _SAME_POSITION_CM)
    next_markers = np.minimum(next_markers, len(marker_positions) - 1)
    is_marker = np.abs(marker_positions[next_markers] - grid) <= _SAME_POSITION_CM
    positions = np.r_[marker_positions, grid[~is_marker].round(6)]
    markers = np.r_[np.arange(len(marker_positions)), np.full(len(grid[~is_marker]), -1)]
    is_on_grid = (markers < 0) | np.isin(markers, next_markers[is_marker])
    order = np.argsort(positions, kind="stable")
    return positions[order], markers[order], is_on_grid[order]


def compute_genotype_probabilities(
    cross: Cross,
    chromosome: ChromosomeCalls,
    *,
    step_cm: float,
    error_rate: float,
    at_markers: bool = True,
    with_transitions: bool = False,
) -> GenotypeProbabilities:
    """Run the hidden Markov model (HMM) of one chromosome, assuming no crossover interference.

    Args:
        cross: The cross.
        chromosome: One of its chromosomes.
        step_cm: The spacing of the pseudomarkers, or 0 for none.
        error_rate: The probability of a wrong call. It must be positive.
        at_markers: Whether the result has the markers that are not on the grid.
        with_transitions: Whether to compute `transitions`, which give joint probabilities. The
            design's states must be its classes, as they are in any cross of two parents.
    """
    positions, markers, is_on_grid = insert_pseudomarkers(chromosome.positions, step_cm)
    kept = np.flatnonzero(is_on_grid | at_markers)
    classes = define_genotype_classes(cross, chromosome)
    values = np.empty((len(kept), cross.sample_count, len(classes.labels)))
    transitions = np.empty((*values[1:].shape, values.shape[2])) if with_transitions else None
    fractions = compute_recombination_fractions(positions)
    for chain in iter_markov_chains(cross, chromosome, fractions, error_rate):
        initial, steps = chain.inheritance
        posterior, posterior_steps = _run_forward_backward(
            np.ascontiguousarray(chromosome.calls[:, chain.samples].T),
            markers,
            chain.emissions,
            initial,
            np.ascontiguousarray(steps),
            kept,
            with_transitions,
        )
        by_class = posterior.reshape(-1, len(initial)) @ chain.classes
        values[:, chain.samples] = by_class.reshape(len(kept), len(chain.samples), -1)
        if transitions is not None:
            transitions[:, chain.samples] = chain.classes.T @ posterior_steps @ chain.classes
    variants = np.where(markers < 0, -1, chromosome.variants[markers])
    return GenotypeProbabilities(
        chromosome.name, positions[kept], variants[kept], classes, values, transitions
    )


@kernel
def _run_forward_backward(
    calls: CallArray,
    markers: IntArray,
    emissions: FloatArray,
    initial: FloatArray,
    steps: FloatArray,
    kept: IntArray,
    with_transitions: bool,
) -> tuple[FloatArray, FloatArray]:
    """Return the posterior at the positions `kept`, and optionally the transitions between them.

    After the backward pass, the states form a Markov chain given the calls. The forward pass
    follows that chain.
    """
    sample_count, state_count = len(calls), len(initial)
    posterior = np.empty((len(kept), sample_count, state_count))
    transition_count = len(kept) - 1 if with_transitions else 0
    transitions = np.empty((transition_count, sample_count, state_count, state_count))
    # The likelihood of the calls after each position, and of those from it on, given its state.
    after, onward = np.ones((2, len(markers), state_count))
    current, following = np.empty((2, state_count))
    for sample in range(sample_count):
        _run_backward(calls[sample], markers, emissions, steps, after, onward)
        current[:] = initial * onward[0] / np.sum(initial * onward[0])
        for kept_index in range(len(kept)):
            start = kept[kept_index - 1] if kept_index else 0
            if with_transitions and kept_index:
                for state in range(state_count):
                    row = transitions[kept_index - 1, sample, state]
                    row[:] = 0
                    row[state] = 1
                    _advance_states(row, following, steps, after, onward, start, kept[kept_index])
            _advance_states(current, following, steps, after, onward, start, kept[kept_index])
            for state in range(state_count):
                posterior[kept_index, sample, state] = current[state]
    return posterior, transitions


@kernel
def _run_backward(
    calls: CallArray,
    markers: IntArray,
    emissions: FloatArray,
    steps: FloatArray,
    after: FloatArray,
    onward: FloatArray,
) -> None:
    """Fill `after` and `onward` for one sample's `calls`, scaling each row of `onward` to sum 1."""
    state_count = after.shape[1]
    for position in range(len(markers) - 1, -1, -1):
        marker, total = markers[position], 0.0
        for state in range(state_count):
            likelihood = 1.0
            if position < len(steps):
                likelihood = 0.0
                for target in range(state_count):
                    likelihood += steps[position, state, target] * onward[position + 1, target]
            after[position, state] = likelihood
            if marker >= 0:
                likelihood *= emissions[marker, calls[marker], state]
            onward[position, state] = likelihood
            total += likelihood
        for state in range(state_count):
            onward[position, state] /= total


@kernel
def _advance_states(
    current: FloatArray,
    following: FloatArray,
    steps: FloatArray,
    after: FloatArray,
    onward: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Move the distribution `current` from position `start` to `stop`. `following` is scratch."""
    state_count = len(current)
    for position in range(start, stop):
        for target in range(state_count):
            following[target] = 0
        for state in range(state_count):
            weight = current[state] / after[position, state]
            for target in range(state_count):
                following[target] += weight * steps[position, state, target]
        for target in range(state_count):
            current[target] = following[target] * onward[position + 1, target]
