"""The hidden states of a chromosome in each design, and the genotype classes that they form."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.qtl import emissions
from compute.qtl.cross import (
    AA,
    AB,
    BB,
    FULL_SIB,
    ChromosomeCalls,
    Cross,
    is_inbred,
    is_multiparent,
)
from compute.qtl.transitions import (
    Inheritance,
    build_haplotype_inheritance,
    combine_gametes,
    merge_states,
)

# The two X genotypes of a female, of a female from the reverse cross, and of a male.
_X_GENOTYPES = ((AA, AB), (AB, BB), (AA, BB))
_X_LABELS = (("{0}{0}", "{0}{1}"), ("{1}{0}", "{1}{1}"), ("{0}Y", "{1}Y"))
_MALE_GROUP = 2


@dataclass(frozen=True)
class GenotypeClasses:
    """The genotypes or founders whose probabilities a scan regresses on.

    Attributes:
        labels: The name of each class.
        alleles: The proportion of each founder's allele, shape (n_classes, n_founders).
        contrasts: Converts probabilities to a QTL's predictors, shape (n_classes, df).
        sample_groups: On X, each sample's group by sex and direction, whose means differ under
            the null hypothesis. It is all 0 on an autosome.
    """

    labels: list[str]
    alleles: FloatArray
    contrasts: FloatArray
    sample_groups: IntArray


@dataclass(frozen=True)
class MarkovChain:
    """The HMM of the samples that have the same sex, direction and cross information.

    Attributes:
        samples: Their indices.
        inheritance: The initial and the transition probabilities of the states.
        emissions: P(call | state), shape (n_markers, n_codes, n_states).
        classes: Each state's share in each genotype class, shape (n_states, n_classes).
    """

    samples: IntArray
    inheritance: Inheritance
    emissions: FloatArray
    classes: FloatArray


def define_genotype_classes(cross: Cross, chromosome: ChromosomeCalls) -> GenotypeClasses:
    """Return the classes of `chromosome`. Those of a multi-parent `cross` are its founders."""
    names, cross_type = cross.founder_names, cross.cross_type
    groups = _group_samples(cross, chromosome)
    if _has_grouped_x(cross, chromosome):
        present = np.unique(groups)
        labels = [label.format(*names) for group in present for label in _X_LABELS[group]]
        shares = np.ravel([_X_GENOTYPES[group] for group in present]) / 2
        contrasts = np.kron(np.eye(len(present)), [[-1], [1]]).astype(float)
        return GenotypeClasses(labels, np.column_stack([1 - shares, shares]), contrasts, groups)
    if cross_type == FULL_SIB:
        labels = ["ac", "ad", "bc", "bd"]
        alleles = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]]) / 2
    elif is_multiparent(cross_type) or cross_type == "haploid":
        labels, alleles = list(names), np.eye(len(names))
    else:
        genotypes = _list_autosomal_genotypes(cross_type)
        labels = [names[genotype // 2] + names[(genotype + 1) // 2] for genotype in genotypes]
        alleles = np.array([[1 - genotype / 2, genotype / 2] for genotype in genotypes])
    return GenotypeClasses(labels, alleles, np.eye(len(labels))[:, 1:], groups)


def iter_markov_chains(
    cross: Cross, chromosome: ChromosomeCalls, fractions: FloatArray, error_rate: float
) -> Iterator[MarkovChain]:
    """Yield the HMMs that together cover every sample.

    Args:
        cross: The cross.
        chromosome: One of its chromosomes.
        fractions: The recombination fraction between each position and the next.
        error_rate: The probability of a wrong call.
    """
    cross_info = cross.cross_info
    if cross.cross_type == "risib":
        cross_info = cross.is_reverse[:, None].astype(np.int64)
    groups = _group_samples(cross, chromosome)
    keys, key_indices = np.unique(np.c_[groups, cross_info], axis=0, return_inverse=True)
    for key_index, key in enumerate(keys):
        group = int(key[0])
        haplotype = build_haplotype_inheritance(
            cross.cross_type, fractions, key[1:], is_x=chromosome.is_x
        )
        if _has_grouped_x(cross, chromosome):
            present = np.unique(groups)
            classes = np.kron(present == group, np.eye(2))
            by_call = emissions.build_two_class_emissions(_X_GENOTYPES[group], error_rate)
            states = haplotype, by_call, classes
        elif chromosome.founders is None:
            states = _build_biparental_states(cross.cross_type, haplotype, group, error_rate)
        else:
            founders = chromosome.founders
            states = _build_founder_states(cross.cross_type, haplotype, founders, group, error_rate)
        inheritance, by_call, classes = states
        by_marker = np.broadcast_to(by_call, (len(chromosome.calls), *by_call.shape[-2:]))
        samples = np.flatnonzero(key_indices.ravel() == key_index)
        yield MarkovChain(samples, inheritance, np.ascontiguousarray(by_marker), classes)


def _list_autosomal_genotypes(cross_type: str) -> tuple[int, ...]:
    if cross_type == "bc":
        return AA, AB
    return (AA, BB) if is_inbred(cross_type) else (AA, AB, BB)


def _has_grouped_x(cross: Cross, chromosome: ChromosomeCalls) -> bool:
    """Return whether only the maternal X recombines, so that each group has two genotypes."""
    return chromosome.is_x and cross.cross_type in ("bc", "f2")


def _group_samples(cross: Cross, chromosome: ChromosomeCalls) -> IntArray:
    if not chromosome.is_x or cross.cross_type == FULL_SIB:
        return np.zeros(cross.sample_count, np.int64)
    is_reverse = cross.is_reverse & (cross.cross_type in ("f2", "risib"))
    is_male = cross.is_male & (not is_inbred(cross.cross_type))
    return np.where(is_male, _MALE_GROUP, is_reverse).astype(np.int64)


def _build_biparental_states(
    cross_type: str, haplotype: Inheritance, group: int, error_rate: float
) -> tuple[Inheritance, FloatArray, FloatArray]:
    """Return the inheritance, the emissions and the classes of a chain without founder data."""
    genotypes = _list_autosomal_genotypes(cross_type)
    if len(genotypes) == 2:
        by_call = emissions.build_two_class_emissions((AA, genotypes[1]), error_rate)
        return haplotype, by_call, np.eye(2)
    if group == _MALE_GROUP:
        return haplotype, emissions.build_two_class_emissions((AA, BB), error_rate), np.eye(3)[::2]
    inheritance = merge_states(combine_gametes(haplotype, haplotype), np.array([AA, AB, AB, BB]))
    return inheritance, emissions.build_intercross_emissions(error_rate), np.eye(3)


def _build_founder_states(
    cross_type: str, haplotype: Inheritance, founders: FloatArray, group: int, error_rate: float
) -> tuple[Inheritance, FloatArray, FloatArray]:
    """Return the inheritance, the emissions and the classes of a chain of founder haplotypes."""
    identity = np.eye(founders.shape[1])
    if is_inbred(cross_type):
        return haplotype, emissions.build_inbred_founder_emissions(founders, error_rate), identity
    if group == _MALE_GROUP:
        by_call = emissions.build_hemizygous_founder_emissions(founders, error_rate)
        return haplotype, by_call, identity
    ordered_pairs = combine_gametes(haplotype, haplotype)
    if cross_type == FULL_SIB:
        return ordered_pairs, build_full_sib_emissions(founders, error_rate), identity
    first, second = np.triu_indices(len(identity))
    pair_indices = np.zeros(identity.shape, np.int64)
    pair_indices[first, second] = pair_indices[second, first] = np.arange(len(first))
    return (
        merge_states(ordered_pairs, pair_indices.ravel()),
        emissions.build_founder_pair_emissions(founders[:, first], founders[:, second], error_rate),
        (identity[first] + identity[second]) / 2,
    )


def build_full_sib_emissions(haplotypes: FloatArray, error_rate: float) -> FloatArray:
    """Return P(call | ac, ad, bc or bd) for the parents' `haplotypes`, shape (n_markers, 4)."""
    maternal, paternal = haplotypes[:, [0, 0, 1, 1]], haplotypes[:, [2, 3, 2, 3]]
    return emissions.build_founder_pair_emissions(maternal, paternal, error_rate)
