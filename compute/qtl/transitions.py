"""Transition probabilities along one chromosome copy, for each breeding design.

The formulas for inbred lines are from Broman, Genetics 169:1133 (2005), and those for advanced
intercrosses from Broman, G3 2:199 (2012), in the forms that R/qtl2 uses.
"""

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.qtl.cross import count_founders

# The number of Diversity Outbred progenitors, by generation of Collaborative Cross inbreeding.
_DO_PROGENITOR_COUNTS = {4: 21, 5: 64, 6: 24, 7: 10, 8: 5, 9: 9, 10: 5, 11: 3, 12: 3}
_X_RECOMBINATION_RATE = 2 / 3  # an X chromosome recombines only while it is in a female

# The probabilities of the first state, shape (k,), and of each step, shape (n_steps, k, k).
Inheritance = tuple[FloatArray, FloatArray]


def compute_recombination_fractions(positions: FloatArray) -> FloatArray:
    """Apply Haldane's map function to the gaps between ascending `positions`, in cM."""
    return np.maximum(-np.expm1(-np.diff(positions) / 50) / 2, 1e-14)


def build_haplotype_inheritance(
    cross_type: str, fractions: FloatArray, cross_info: IntArray, *, is_x: bool
) -> Inheritance:
    """Return the Markov chain of the founder that one chromosome copy descends from.

    Args:
        cross_type: The design.
        fractions: The recombination fraction of each step in one meiosis.
        cross_info: One sample's cross information. For `risib`, it is the direction.
        is_x: Whether the chromosome is X.
    """
    r = fractions
    if is_x and cross_type.startswith("risib"):
        return _build_sib_mated_x(cross_type, r, cross_info)
    if cross_type in ("riself8", "riself16"):
        return _build_selfed_funnel(r, cross_info)
    if is_x and cross_type.startswith(("ail", "do", "hs")):
        r = _X_RECOMBINATION_RATE * r
    if cross_type.startswith("gen"):
        generation_count = cross_info[0] * (_X_RECOMBINATION_RATE if is_x else 1)
        weights = cross_info[1:] / cross_info[1:].sum()
        return _build_resampling_chain(weights, (1 - r) ** generation_count)
    founder_count, switch_probability = _compute_switch_probability(cross_type, r, cross_info)
    retention = 1 - switch_probability * founder_count / (founder_count - 1)
    return _build_resampling_chain(np.full(founder_count, 1 / founder_count), retention)


def combine_gametes(first: Inheritance, second: Inheritance) -> Inheritance:
    """Return the chain of ordered pairs of states of the independent `first` and `second`."""
    initial = np.outer(first[0], second[0]).ravel()
    steps = np.einsum("pab,pcd->pacbd", first[1], second[1])
    return initial, steps.reshape(-1, len(initial), len(initial))


def merge_states(inheritance: Inheritance, merged_states: IntArray) -> Inheritance:
    """Merge the equivalent states of `inheritance`, such as AB and BA, into `merged_states`."""
    membership = np.eye(merged_states.max() + 1)[merged_states]
    representatives = np.unique(merged_states, return_index=True)[1]
    return inheritance[0] @ membership, inheritance[1][:, representatives] @ membership


def _compute_switch_probability(
    cross_type: str, r: FloatArray, cross_info: IntArray
) -> tuple[int, FloatArray]:
    """Return the number of exchangeable founders, and the probability of a change of founder."""
    match cross_type:
        case "riself":
            return 2, 2 * r / (1 + 2 * r)
        case "risib":
            return 2, 4 * r / (1 + 6 * r)
        case "ail":
            return 2, (1 - (1 - 2 * r) * (1 - r) ** (cross_info[0] - 2)) / 2
        case "riself4":
            return 4, 3 * r / (1 + 2 * r)
        case "risib4":
            return 4, 6 * r / (1 + 6 * r)
        case "risib8":
            return 8, 7 * r / (1 + 6 * r)
        case "magic19":
            return 19, r * (90 - 54 * r + 18 * r**2) / (19 * (1 + 2 * r))
        case "dh6":
            return 6, (5 - (5 - 6 * r) * (1 - r) ** (cross_info[0] - 2)) / 6
        case "do" | "hs":
            counts = _DO_PROGENITOR_COUNTS if cross_type == "do" else {1: 1}
            by_generation = [_compute_four_way_retention(r, k + 1) for k in counts]
            retained = (1 - r) * np.average(by_generation, 0, list(counts.values()))
            return 8, 7 / 8 - (1 - r) ** (cross_info[0] - 1) * (retained - 1 / 8)
    return 2, r


def _compute_four_way_retention(r: FloatArray, generation: int) -> FloatArray:
    """Return the probability of no change of founder in a partly inbred four-way line."""
    root = np.sqrt(4 * r**2 - 12 * r + 5)
    transients = [
        (3 * r - sign * (7 * r - 6 * r**2) / root) * ((1 - 2 * r - sign * root) / 4) ** generation
        for sign in (1, -1)
    ]
    return (1 + transients[0] + transients[1]) / (1 + 6 * r)


def _build_resampling_chain(weights: FloatArray, retention: FloatArray) -> Inheritance:
    """Keep the founder with probability `retention`, or else draw one from `weights`."""
    kept = retention[:, None, None]
    return weights, kept * np.eye(len(weights)) + (1 - kept) * weights


def _build_sib_mated_x(cross_type: str, r: FloatArray, cross_info: IntArray) -> Inheritance:
    """Weight the founders by their contribution to X, which depends on the order of the crosses."""
    if cross_type == "risib":
        weights = np.array([1, 2] if cross_info[0] else [2, 1]) / 3
        return _build_resampling_chain(weights, (1 - 2 * r) / (1 + 4 * r))
    shares = [2, 2, 2, 0] if cross_type == "risib4" else [1, 1, 2, 0, 1, 1, 0, 0]
    weights = np.zeros(count_founders(cross_type))
    weights[cross_info - 1] = np.array(shares) / 6
    return _build_resampling_chain(weights, (1 - 2 * r) / (1 + 4 * r))


def _build_selfed_funnel(r: FloatArray, founder_order: IntArray) -> Inheritance:
    """Model 8- or 16-way selfed lines, in which founders that were crossed earlier switch more."""
    slots = np.argsort(founder_order)
    round_count = int(np.log2(len(slots)))
    # The round of crosses in which two founders' genomes first meet; 0 for a founder and itself.
    meeting = np.frexp(slots[:, None] ^ slots)[1]
    r = r[:, None, None]
    switch = r * (1 - r) ** np.maximum(round_count - 1 - meeting, 0) / 2.0 ** (meeting - 1)
    switch = np.where(meeting == round_count, 2 * switch, switch)
    steps = np.where(meeting == 0, (1 - r) ** (round_count - 1), switch) / (1 + 2 * r)
    return np.full(len(slots), 1 / len(slots)), steps
