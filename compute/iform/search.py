"""The forward search, which forms a candidate's product only when it is selected.

Adding a candidate z lowers the residual sum of squares (RSS) by (z'r)² / z'z, where r is the
residual and z is orthogonalised against the model. Both inner products are stored for every
candidate, and are updated with one matrix product per step.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.iform.markers import MarkerColumns
from compute.iform.rules import ModelTerm, Rules
from compute.stats.covariates import COLLINEARITY_TOLERANCE, residualize

_TIE_RATIO = 1 - 1e-9  # gains within this ratio differ only by rounding, and the earliest wins
_PUBLISHED_MIN_INTERACTIONS = 3  # before the published search extends an interaction


@dataclass
class _CandidateGroup:
    """The candidates that multiply one parent term by one more column."""

    parent: ModelTerm
    parent_values: FloatArray  # (n_samples,)
    partners: IntArray  # column indices
    partner_values: FloatArray  # (n_partners, n_samples)
    residual_products: FloatArray  # z'r
    squared_norms: FloatArray  # z'z; infinite for an excluded candidate
    min_squared_norms: FloatArray  # at or below this, a candidate is collinear with the model
    dispersions: FloatArray  # the largest among each candidate's columns

    def compute_gains(self) -> FloatArray:
        """Exclude the collinear candidates, and return each candidate's reduction of the RSS.

        The reduction is divided by the dispersion, which is the factor that chance adds to it.
        """
        self.squared_norms[self.squared_norms <= self.min_squared_norms] = np.inf
        return self.residual_products**2 / self.squared_norms / self.dispersions


class ForwardSearch:
    """An iterable of the selected terms, each with the new RSS and the term's dispersion.

    A dispersion is the factor by which missing calls and relatedness inflate a gain in RSS.

    Args:
        columns: The candidate main effects.
        basis: An orthonormal basis of the terms forced into the model, shape (n_samples, rank).
        residuals: The trait residualised on `basis`, shape (n_samples,).
        rules: Sets the order, the heredity rule and the procedure.
        max_steps: The maximum number of terms to select.

    Attributes:
        n_products: The number of candidate interactions evaluated so far.
    """

    def __init__(
        self,
        columns: MarkerColumns,
        basis: FloatArray,
        residuals: FloatArray,
        rules: Rules,
        max_steps: int,
    ) -> None:
        self.n_products = 0
        self._inflation = columns.inflation
        self._dispersions = columns.compute_dispersions(residuals)
        self._rules = rules
        self._max_steps = max_steps
        self._column_values = columns.values
        self._all_columns = np.arange(len(columns.values))
        # Columns with one marker ID are never multiplied. The published search multiplies the
        # additive and dominance columns of a marker, so there each column has its own ID.
        self._marker_ids = self._all_columns if rules.is_published else columns.variants

        self._rank = basis.shape[1]
        self._basis = np.empty((self._rank + max_steps, len(residuals)))
        self._basis[: self._rank] = basis.T
        self._residuals = residuals.copy()

        self._selected_terms: set[ModelTerm] = set()
        self._pending_parents: list[ModelTerm] = []  # for weak heredity
        self._main_effects: list[int] = []  # for strong heredity
        self._main_effect_values = np.empty((max_steps, len(residuals)))
        self._groups: list[_CandidateGroup] = []
        self._add_candidates((), self._all_columns, self._column_values)

    def __iter__(self) -> Iterator[tuple[ModelTerm, float, float]]:
        for _ in range(self._max_steps):
            self._update_inflation()
            term = self._find_best_candidate()
            if term is None:
                return
            dispersions = self._groups[0].dispersions if len(term) == 1 else self._dispersions
            self._add_to_model(term)
            yield term, float(self._residuals @ self._residuals), dispersions[list(term)].max()
            if self._rules.heredity == "weak":
                self._expand_by_weak_heredity(term)
            else:
                self._expand_by_strong_heredity(term)

    def _update_inflation(self) -> None:
        """Estimate the main effects' inflation again, since selected terms no longer add to it."""
        if self._inflation is None:
            return
        main_effects = self._groups[0]
        main_effects.dispersions = self._dispersions
        variance = self._residuals @ self._residuals / (len(self._residuals) - self._rank)
        factors = self._inflation.compute_factors(main_effects.compute_gains() / variance)
        main_effects.dispersions = self._dispersions * factors

    def _find_best_candidate(self) -> ModelTerm | None:
        max_gains = np.array([group.compute_gains().max() for group in self._groups])
        if not max_gains.max() > 0:
            return None
        tied_gain = max_gains.max() * _TIE_RATIO
        group = self._groups[np.argmax(max_gains >= tied_gain)]
        partner = group.partners[np.argmax(group.compute_gains() >= tied_gain)]
        return tuple(sorted((*group.parent, int(partner))))

    def _add_to_model(self, term: ModelTerm) -> None:
        direction = residualize(self._compute_product(term), self._basis[: self._rank].T)
        direction /= np.linalg.norm(direction)
        self._basis[self._rank] = direction
        self._rank += 1
        self._selected_terms.add(term)
        coefficient = float(direction @ self._residuals)
        self._residuals -= coefficient * direction
        self._update_candidates(direction, coefficient)

    def _update_candidates(self, direction: FloatArray, coefficient: float) -> None:
        """Orthogonalise every candidate against the newest basis vector, `direction`."""
        # Groups whose partners are all the columns share one matrix product, so that the columns
        # are read once.
        all_values = self._column_values
        full_groups = [group for group in self._groups if group.partner_values is all_values]
        other_groups = [group for group in self._groups if group.partner_values is not all_values]
        parent_values = np.array([group.parent_values for group in full_groups])
        projections = list((parent_values * direction) @ all_values.T)
        for group in other_groups:
            projections.append(group.partner_values @ (group.parent_values * direction))
        for group, projection in zip(full_groups + other_groups, projections, strict=True):
            group.residual_products -= coefficient * projection
            group.squared_norms -= projection**2

    def _expand_by_weak_heredity(self, term: ModelTerm) -> None:
        """Make the product of `term` with every column a candidate."""
        if len(term) < self._rules.order:
            self._pending_parents.append(term)
        n_interactions = sum(len(selected) > 1 for selected in self._selected_terms)
        defer_interactions = (
            self._rules.is_published and n_interactions < _PUBLISHED_MIN_INTERACTIONS
        )
        for parent in list(self._pending_parents):
            if len(parent) == 1 or not defer_interactions:
                self._pending_parents.remove(parent)
                self._add_candidates(parent, self._all_columns, self._column_values)

    def _expand_by_strong_heredity(self, term: ModelTerm) -> None:
        """Add the candidates for which `term` was the last missing parent."""
        if len(term) == self._rules.order:
            return
        if len(term) == 1:
            n_earlier = len(self._main_effects)
            partners = np.array(self._main_effects, int)
            self._add_candidates(term, partners, self._main_effect_values[:n_earlier])
            self._main_effects.append(term[0])
            self._main_effect_values[n_earlier] = self._column_values[term[0]]
        else:
            partners = np.array(
                [main for main in self._main_effects if self._has_all_parents(term, main)], int
            )
            self._add_candidates(term, partners, self._column_values[partners])

    def _has_all_parents(self, term: ModelTerm, column: int) -> bool:
        """Return whether every term one degree below `term` × `column` is in the model."""
        if column in term:
            return False
        parents = (tuple(sorted({*term, column} - {omitted})) for omitted in term)
        return all(parent in self._selected_terms for parent in parents)

    def _add_candidates(
        self, parent: ModelTerm, partners: IntArray, partner_values: FloatArray
    ) -> None:
        if len(partners) == 0:
            return
        parent_values = self._compute_product(parent)
        raw_norms = np.einsum("pn,pn,n->p", partner_values, partner_values, parent_values**2)
        # Row 0 holds the inner products with the residuals, and the rest those with the basis.
        model_vectors = np.vstack([self._residuals, self._basis[: self._rank]])
        inner_products = (model_vectors * parent_values) @ partner_values.T
        squared_norms = raw_norms - np.einsum("kp,kp->p", inner_products[1:], inner_products[1:])

        parent_markers = self._marker_ids[list(parent)]
        repeats_marker = (self._marker_ids[partners, None] == parent_markers).any(axis=1)
        squared_norms[repeats_marker] = np.inf
        if parent:
            self.n_products += int(np.sum(~repeats_marker))
        self._groups.append(
            _CandidateGroup(
                parent=parent,
                parent_values=parent_values,
                partners=partners,
                partner_values=partner_values,
                residual_products=inner_products[0].copy(),
                squared_norms=squared_norms,
                min_squared_norms=COLLINEARITY_TOLERANCE * raw_norms,
                dispersions=np.maximum(
                    self._dispersions[partners], self._dispersions[list(parent)].max(initial=1)
                ),
            )
        )

    def _compute_product(self, term: ModelTerm) -> FloatArray:
        return self._column_values[list(term)].prod(axis=0)
