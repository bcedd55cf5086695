"""Test one study's findings for one trait in the independent samples of another study."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from compute.core.arrays import DosageArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import encode_additive
from compute.meta.comparability import (
    TraitMoments,
    is_coded_oppositely,
    select_direction_leads,
)
from compute.meta.genotypic import ContrastScores, replicate_pattern, score_contrasts
from compute.meta.replication import (
    MIN_PROXY_R2,
    compute_replication_z_threshold,
    fit_term_robustly,
    replicate_interaction,
)
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.terms.regression import Effect
from pipelines.analyses.inputs.trait_scales import TraitScale
from pipelines.cross_study.descriptions import (
    OPPOSITE_CODING_REASON,
    are_signs_declared,
    have_same_units,
)
from pipelines.cross_study.discoveries import DiscoveredFinding, DiscoveredTrait, Discoveries
from pipelines.cross_study.null_models import StudyModels
from pipelines.cross_study.overlaps import Overlap

Row = dict[str, Any]


@dataclass(frozen=True)
class MatchedDiscoveries:
    """A discovery study's findings, related to the replication study.

    Attributes:
        discoveries: The findings.
        variants: By index in the discovery study, each shared variant's index in the replication
            study, with -1 if that study counts the other allele and otherwise 1.
        overlap: The two studies' overlap, with the discovery study first.
    """

    discoveries: Discoveries
    variants: dict[int, tuple[int, int]]
    overlap: Overlap


@dataclass(frozen=True)
class TraitReplicator:
    """Tests the findings of one trait.

    Attributes:
        source: The discovery study.
        discovered: The trait in the discovery study.
        models: The replication study.
        trait: The trait's name in the replication study.
        scales: The trait's declared scale in the discovery and in the replication study.
    """

    source: MatchedDiscoveries
    discovered: DiscoveredTrait
    models: StudyModels
    trait: str
    scales: tuple[TraitScale, TraitScale]

    def test_findings(self) -> list[Row]:
        """Return each finding's columns of `replications`, and a genotypic one's `contrasts`."""
        findings = self.discovered.findings
        shared_columns: Row = {}
        try:
            if self.source.overlap.failure:
                raise UntestableError(self.source.overlap.failure)
            if self.discovered.is_binary != (self.models.cohort.kinds[self.trait] == "binary"):
                raise UntestableError("the trait is binary in only one of the two")
            shared_columns["n_left_out"] = len(self._excluded_samples)
            self._require_independent_samples()
            shared_columns |= self._compare_units()
            tests = [self._test_finding(finding) for finding in findings]
            shared_columns["direction_z"] = direction_z = self._test_direction()
            self._require_same_direction(direction_z, tests)
            self._add_outcomes(tests, shared_columns["sd_ratio"])
        except UntestableError as error:
            tests = [{"reason": str(error)}] * len(findings)
        return [
            {"interaction_id": finding.interaction_id, **shared_columns, **test}
            for finding, test in zip(findings, tests, strict=True)
        ]

    @cached_property
    def _multiplier(self) -> float:
        """What converts an effect in the replication study to the discovery study's scale."""
        is_binary = self.discovered.is_binary
        first, second = (scale.get_multiplier(is_binary=is_binary) for scale in self.scales)
        return second / first

    @cached_property
    def _measured_samples(self) -> IntArray:
        choices = (finding.covariates for finding in self.discovered.findings)
        return np.flatnonzero(self.models.find_measured_samples(self.trait, choices))

    @cached_property
    def _excluded_samples(self) -> frozenset[int]:
        """The samples with the trait that the discovery study analysed, or that are relatives."""
        pairs = self.source.overlap.matches.pairs
        dependent_samples = pairs[self.discovered.are_analysed(pairs[:, 0]), 1]
        return frozenset(np.intersect1d(dependent_samples, self._measured_samples).tolist())

    def _fit_null_model(
        self, finding: DiscoveredFinding | None = None, *, is_risk_scale: bool = False
    ) -> WholeGenomeNullModel:
        """Return the model with the covariates of `finding`, or else of the strongest finding."""
        covariates = (finding or self.discovered.findings[0]).covariates
        return self.models.fit_null_model(
            self.trait, self._excluded_samples, is_risk_scale=is_risk_scale, covariates=covariates
        )

    def _require_independent_samples(self) -> None:
        measured_count = len(self._measured_samples)
        if measured_count - len(self._excluded_samples) < MIN_GROUP_SIZE <= measured_count:
            raise UntestableError(
                "the discovery study analysed these same samples, or their close relatives"
            )

    def _compare_units(self) -> Row:
        outcome = self._fit_null_model().null_model.outcome
        if outcome.is_binary:
            return {"sd_ratio": 1.0, "same_units": True}
        discovery = self.discovered.moments
        replication = TraitMoments.from_values(outcome.values).rescale_trait(self._multiplier)
        same_units = have_same_units(self.scales, (discovery, replication))
        return {"sd_ratio": replication.sd / discovery.sd, "same_units": same_units}

    def _read_dosages(
        self, variants: list[tuple[int, int]], model: WholeGenomeNullModel
    ) -> DosageArray:
        """Read variants by their index in the replication study, and flip those with sign -1."""
        indices, signs = np.array(variants).T
        source = self.models.genotypes.source
        dosages = read_dosages(source, indices, model.null_model.outcome.samples)
        return np.where(signs[:, None] < 0, source.ploidy - dosages, dosages)

    def _test_finding(self, finding: DiscoveredFinding) -> Row:
        """Return a finding's estimate, or only the `reason` why it has none."""
        try:
            if np.isnan(finding.beta):
                raise UntestableError("the finding has no estimate to compare with")
            if self.models.genotypes.source.ploidy != self.source.discoveries.ploidy:
                raise UntestableError("only one of the two studies is haploid")
            proxies = [self._find_proxy(candidates) for candidates in finding.proxies]
            variants = [variant for variant, _ in proxies]
            model = self._fit_null_model(finding, is_risk_scale=finding.is_risk_scale)
            dosages = self._read_dosages(variants, model)
            effect, contrasts = self._fit_interaction(finding, model, dosages)
        except UntestableError as error:
            return {"reason": str(error)}
        variant_ids = self.models.genotypes.variant_table["variant"]
        return {
            "beta": effect.beta * self._multiplier,
            "se": effect.se * abs(self._multiplier),
            "neglog10p": effect.neglog10p,
            "directed_z": effect.z * np.sign(finding.beta * self._multiplier),
            "n": int(np.sum(~np.isnan(dosages).any(axis=0))),
            "variants": [variant_ids[index].as_py() for index, _ in variants],
            "proxy_r2": min((r2 for _, r2 in proxies if r2 is not None), default=None),
            "contrasts": contrasts and contrasts.rescale_trait(self._multiplier),
        }

    def _fit_interaction(
        self, finding: DiscoveredFinding, model: WholeGenomeNullModel, dosages: DosageArray
    ) -> tuple[Effect, ContrastScores | None]:
        if finding.contrasts is None:
            return replicate_interaction(model, dosages, finding.coding), None
        effect = replicate_pattern(model, dosages, finding.contrasts.coefficients)
        return effect, score_contrasts(model, dosages)

    def _find_proxy(
        self, candidates: list[tuple[int, float]]
    ) -> tuple[tuple[int, int], float | None]:
        """Return the first shared candidate's index and sign, and its r² unless it is the first."""
        for rank, (index, correlation) in enumerate(candidates):
            if index in self.source.variants:
                target_index, sign = self.source.variants[index]
                variant = target_index, sign if correlation > 0 else -sign
                return variant, correlation**2 if rank else None
        raise UntestableError(
            f"a variant is absent, and has no LD proxy with an r² of {MIN_PROXY_R2} or more"
        )

    def _test_direction(self) -> float:
        """Return the z-score of the discovery study's strongest additive effects, or NaN."""
        discoveries, lead_z = self.source.discoveries, self.discovered.lead_z
        indices = np.array([index for index in lead_z if index in self.source.variants], int)
        z = np.array([lead_z[index] for index in indices])
        chroms = discoveries.variant_frame["chrom"].loc[indices].to_numpy()
        leads = select_direction_leads(z, chroms, discoveries.variant_count)
        if not len(leads):
            return np.nan
        model = self._fit_null_model()
        dosages = self._read_dosages(
            [self.source.variants[index] for index in indices[leads]], model
        )
        score = (z[leads] @ encode_additive(dosages))[:, None]
        try:
            effect = fit_term_robustly(model, score, np.ones(len(score), bool))
        except UntestableError:
            return np.nan
        return effect.z * np.sign(self._multiplier)

    def _require_same_direction(self, direction_z: float, tests: list[Row]) -> None:
        supported_z = (
            test["directed_z"]
            for finding, test in zip(self.discovered.findings, tests, strict=True)
            if finding.is_supported and "directed_z" in test
        )
        is_opposite = is_coded_oppositely(direction_z, next(supported_z, np.nan))
        if is_opposite and not are_signs_declared(*self.scales):
            raise UntestableError(OPPOSITE_CODING_REASON)

    def _add_outcomes(self, tests: list[Row], sd_ratio: float) -> None:
        """Add whether each test replicates, one-sided and corrected for those that were made."""
        tested = [
            (finding, test)
            for finding, test in zip(self.discovered.findings, tests, strict=True)
            if "directed_z" in test
        ]
        distinct_tests = {(*test["variants"], *finding.coding) for finding, test in tested}
        threshold = compute_replication_z_threshold(len(distinct_tests))
        for finding, test in tested:
            test["same_direction"] = bool(test["directed_z"] > 0)
            test["replicated"] = bool(test["directed_z"] >= threshold)
            test["power"] = special.ndtr(abs(finding.beta) * sd_ratio / test["se"] - threshold)
