"""Test the hypotheses of a study without genotypes in a study that has them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.meta.replication import (
    FAMILY_WISE_ERROR_RATE,
    replicate_interaction,
    require_carriers,
)
from compute.terms.genotypic import fit_genotypic_interaction, has_separation
from compute.terms.power import InteractionDesign
from pipelines.analyses.hypotheses.independence import ClaimComparison
from pipelines.analyses.hypotheses.lists import METHODS, HypothesesMetadata, read_claims
from pipelines.analyses.hypotheses.locating import HypothesisLocator
from pipelines.cross_study.descriptions import StudyDescription
from pipelines.cross_study.finding_tests import Row
from pipelines.cross_study.null_models import StudyModels
from pipelines.framework.outputs import StudyOutputs, read_metadata
from pipelines.readers.annotations.interaction_lists import Hypothesis

_POSITIONAL_NAME = re.compile(r"[^:]+: ?\d+.*")
_SAME_SAMPLES_REASON = "the claimed p-values match this study's, so they come from its samples"


@dataclass(frozen=True)
class ClaimTester:
    """Tests claims in one genotyped study.

    Attributes:
        models: The study's data and null models.
        locator: Finds variants and genes in it.
        study: Its description.
    """

    models: StudyModels
    locator: HypothesisLocator
    study: StudyDescription

    def iter_tests(self, outputs: StudyOutputs, source: StudyDescription) -> Iterator[Row]:
        """Yield the rows of `replications` for the claims in `outputs` of the study `source`."""
        shared_names = {trait.lower(): name for name, trait in source.traits.items()}
        for method in filter(outputs.__contains__, METHODS):
            n_tests = read_metadata(outputs[method], HypothesesMetadata).n_tests
            claims = sorted(read_claims(outputs[method]).items(), key=lambda item: item[1].trait)
            comparison, tests = ClaimComparison(), []
            for interaction_id, claim in claims:
                if name := shared_names.get(claim.trait.lower()):
                    try:
                        self._require_same_genome(claim, source)
                        row = self._test_claim(claim, name, source, n_tests, comparison)
                    except UntestableError as error:
                        row = {"reason": str(error)}
                    trait = self.study.traits[name]
                    labels = {"interaction_id": interaction_id, "replication_trait": trait}
                    tests.append((row, labels))
            same_samples: Row = {"reason": _SAME_SAMPLES_REASON}
            is_from_same_samples = comparison.is_from_same_samples
            for row, labels in tests:
                yield (same_samples if is_from_same_samples else row) | labels

    def _require_same_genome(self, claim: Hypothesis, source: StudyDescription) -> None:
        genome, other = source.genome, self.study.genome
        has_position = any(map(_POSITIONAL_NAME.fullmatch, claim.loci))
        is_other_genome = genome.choose_match_key(other) != "position"
        if genome.is_other_species(other) or (has_position and is_other_genome):
            raise UntestableError(genome.explain_separation(other))

    def _test_claim(
        self,
        claim: Hypothesis,
        name: str,
        source: StudyDescription,
        n_tests: int,
        comparison: ClaimComparison,
    ) -> Row:
        """Test a claim about the trait with the shared name `name`, as one of `n_tests`.

        The claim is also added to `comparison`.
        """
        if not claim.effect_alleles:  # a direction would refer to different alleles in each study
            claim = replace(claim, direction=0)
        trait = self.study.traits[name]
        model = self.models.fit_null_model(trait)
        outcome, genotypes = model.null_model.outcome, self.models.genotypes
        finding, allele_sign = self.locator.locate_hypothesis(claim, outcome, n_tests)
        dosages = read_dosages(genotypes.source, np.array(finding.variants), outcome.samples)
        require_carriers(dosages)
        design = InteractionDesign.from_genotypes(outcome, dosages, finding.coding)
        comparison.add_claim(claim.neglog10p, outcome, dosages, finding.coding)
        own, claimed = (
            each.get_scale(name).get_multiplier(is_binary=outcome.is_binary)
            for each in (self.study, source)
        )
        multiplier = allele_sign * own / claimed
        level = FAMILY_WISE_ERROR_RATE / n_tests * (2 if claim.direction else 1)  # two-sided
        row: Row = {
            "variants": list(genotypes.variant_frame["variant"].iloc[list(finding.variants)]),
            "n": design.n_samples,
            "power": design.compute_power(level, claim.beta / multiplier),
        }
        if finding.is_genotypic:
            is_risk_scale = outcome.is_binary and has_separation(dosages, outcome.values)
            model = self.models.fit_null_model(trait, is_risk_scale=is_risk_scale)
            neglog10p = fit_genotypic_interaction(model, dosages).neglog10p
        else:
            effect = replicate_interaction(model, dosages, finding.coding)
            neglog10p = effect.neglog10p
            row |= {"beta": effect.beta * multiplier, "se": effect.se * abs(multiplier)}
        row |= {"neglog10p": neglog10p, "replicated": bool(neglog10p >= -np.log10(level))}
        if claim.direction:
            row["same_direction"] = bool(row["beta"] * claim.direction > 0)
            row["replicated"] &= row["same_direction"]
        return row
