"""Pass a list of hypotheses to the verdicts, or publish it for other studies to test."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genotypes.blocks import read_dosages
from compute.mixed.null import Outcome
from compute.terms.power import InteractionDesign
from compute.verdicts import Finding
from compute.verdicts.rules import VERDICT_BY_CHECK
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.hypotheses.independence import ClaimComparison
from pipelines.analyses.hypotheses.locating import HypothesisLocator
from pipelines.analyses.inputs.gene_lookup import load_genes
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA
from pipelines.analyses.verdicts.terms import hash_interaction, make_interaction_id
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import InteractionCandidates, write_interaction_candidates
from pipelines.framework.nullable_rows import build_nullable_rows
from pipelines.readers.annotations.interaction_lists import Hypothesis
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.hypotheses import Hypotheses
from warehouse.schema.interactions import InteractionChecks, Interactions
from warehouse.storage.outputs import OutputReader

METHODS = ("hypotheses", "imported_interactions")
INDEPENDENCE_CHECK = "independent_claims"
_FAMILY_WISE_ERROR_RATE = 0.05


@dataclass(frozen=True)
class HypothesesMetadata:
    """The number of tests that are corrected for, and of hypotheses that this study tests."""

    n_tests: int
    tested: int


def run_hypothesis_list(
    context: AnalysisContext[Any],
    method: str,
    hypotheses: list[Hypothesis],
    stated_n_tests: int = 0,
) -> HypothesesMetadata:
    """Publish a list of hypotheses, and provide those that the study can test as candidates.

    Args:
        context: The running analysis.
        method: Its name.
        hypotheses: The distinct hypotheses.
        stated_n_tests: The size of the search behind them, or 0 if the study file states none.
    """
    n_tests = max(len(hypotheses), stated_n_tests)
    candidates: dict[str, InteractionCandidates] = {}
    if "qc" in context.upstream and "cohort" in context.upstream:
        hypotheses = match_trait_names(context.upstream.load(COHORT), method, hypotheses)
        tester = _HypothesisTester(context, method, n_tests)
        results = tester.prepare_tests(hypotheses)
        if not stated_n_tests:
            tester.check_independence()
        candidates = tester.candidates
    else:
        results = _publish_claims(context, method, hypotheses, n_tests)
    write_interaction_candidates(context.writer, candidates)
    rows = [
        {
            **vars(hypothesis),
            **result,
            "method": method,
            "number": number,
            "direction": hypothesis.direction or None,
            "claimed_beta": hypothesis.beta,
            "claimed_neglog10p": hypothesis.neglog10p,
        }
        for number, (hypothesis, result) in enumerate(zip(hypotheses, results, strict=True), 1)
    ]
    context.writer.write_table(Hypotheses, build_nullable_rows(Hypotheses, rows))
    return HypothesesMetadata(n_tests, tested=sum("reason" not in result for result in results))


def match_trait_names(
    cohort: Cohort, method: str, hypotheses: list[Hypothesis]
) -> list[Hypothesis]:
    """Return `hypotheses` with their traits spelled as in `cohort`.

    Raises:
        InterlociError: If the cohort lacks a trait. The message names the study key `method`.
    """
    names = {trait.casefold(): trait for trait in cohort.kinds} | {
        name: name for name in cohort.kinds
    }
    matched = []
    for hypothesis in hypotheses:
        trait = names.get(hypothesis.trait) or names.get(hypothesis.trait.casefold())
        if trait is None:
            hint = suggest_closest_name(hypothesis.trait, list(cohort.kinds))
            raise InterlociError(f"`{method}`: there is no trait `{hypothesis.trait}`.{hint}")
        matched.append(replace(hypothesis, trait=trait))
    return matched


class _HypothesisTester:
    """Locates hypotheses in a genotyped study, and computes the power of their tests."""

    def __init__(self, context: AnalysisContext[Any], method: str, n_tests: int) -> None:
        self._context, self._method, self._n_tests = context, method, n_tests
        self._genotypes = context.upstream.load(FILTERED_GENOTYPES)
        is_genetic_map = context.upstream.load(GENOTYPE_METADATA).position_unit == "cM"
        self._locator = HypothesisLocator(self._genotypes, load_genes(context), is_genetic_map)
        self._findings: dict[str, dict[str, Finding]] = defaultdict(dict)  # by trait and ID
        self._comparison = ClaimComparison()

    @property
    def candidates(self) -> dict[str, InteractionCandidates]:
        """By trait, the findings that `prepare_tests` located."""
        return {
            trait: InteractionCandidates(list(findings.values()))
            for trait, findings in self._findings.items()
        }

    def prepare_tests(self, hypotheses: list[Hypothesis]) -> list[dict[str, Any]]:
        """Return each hypothesis's ID and power, or the `reason` why it cannot be tested."""
        cohort, results = self._context.upstream.load(COHORT).with_sex_covariates(), {}
        outcomes: dict[str, Outcome] = {}
        for index, hypothesis in sorted(enumerate(hypotheses), key=lambda item: item[1].trait):
            try:
                if hypothesis.trait not in outcomes:
                    outcomes = {hypothesis.trait: cohort.build_outcome(hypothesis.trait)}
                results[index] = self._prepare_test(hypothesis, outcomes[hypothesis.trait])
            except UntestableError as error:
                results[index] = {"reason": str(error)}
        if reasons := [result["reason"] for result in results.values() if "reason" in result]:
            self._context.add_note(
                f"{len(reasons):,} of {len(hypotheses):,} cannot be tested, and the table "
                f"`hypotheses` says why. The first: {reasons[0].rstrip('.')}."
            )
        return [results[index] for index in range(len(hypotheses))]

    def _prepare_test(self, hypothesis: Hypothesis, outcome: Outcome) -> dict[str, Any]:
        finding, allele_sign = self._locator.locate_hypothesis(hypothesis, outcome, self._n_tests)
        dosages = read_dosages(self._genotypes.source, np.array(finding.variants), outcome.samples)
        design = InteractionDesign.from_genotypes(outcome, dosages, finding.coding)
        variant_ids = self._genotypes.variant_frame["variant"]
        interaction_id = make_interaction_id(
            self._context.id_namespace, hypothesis.trait, self._method, finding, variant_ids
        )
        self._findings[hypothesis.trait].setdefault(interaction_id, finding)
        self._comparison.add_claim(hypothesis.neglog10p, outcome, dosages, finding.coding)
        level = _FAMILY_WISE_ERROR_RATE / self._n_tests
        detectable_beta, detectable_variance = design.compute_detectable_effect(level)
        return {
            "interaction_id": interaction_id,
            "allele_sign": allele_sign,
            "power": design.compute_power(level, hypothesis.beta),
            "detectable_beta": detectable_beta,
            "detectable_variance": detectable_variance,
        }

    def check_independence(self) -> None:
        """Record whether the claims come from these samples, and if so set their `search_size`."""
        comparison = self._comparison
        if not comparison.z_differences:
            return
        difference = comparison.median_difference
        detail = f"The claimed z-scores differ from this study's by a median of {difference:.2f}."
        if comparison.is_from_same_samples:
            detail += (
                " They appear to come from these same samples, so a claim is only `suggestive` "
                "unless it is significant in an exhaustive search. If the search was smaller, "
                "import them with its `n_tests`."
            )
            variant_count = len(self._genotypes.variant_frame)
            for findings in self._findings.values():
                for interaction_id, finding in findings.items():
                    search_size = math.comb(variant_count, len(finding.variants))
                    findings[interaction_id] = replace(finding, search_size=search_size)
        self._context.record_check(INDEPENDENCE_CHECK, not comparison.is_from_same_samples, detail)


def _publish_claims(
    context: AnalysisContext[Any], method: str, hypotheses: list[Hypothesis], n_tests: int
) -> list[dict[str, Any]]:
    """Write untested rows of `interactions`, and register their traits for other studies."""
    rows = [
        {
            "interaction_id": hash_interaction(
                context.id_namespace, each.trait, method, each.terms
            ),
            "trait": each.trait,
            "method": method,
            "variants": each.loci,
            "loci": sorted(each.loci),
            "degree": len(each.loci),
            "verdict": VERDICT_BY_CHECK["testable"],
            "coding": each.coding,
            "positions": [f"{UNPLACED_CHROMOSOME}:0"] * len(each.loci),
            "effect_alleles": each.effect_alleles or [""] * len(each.loci),
            "other_alleles": [""] * len(each.loci),
            "n": 0,
            "n_tests": n_tests,
        }
        for each in hypotheses
    ]
    context.writer.write_table(Interactions, build_nullable_rows(Interactions, rows))
    check = {"name": "testable", "number": 1, "status": "failed"}
    checks = [{"interaction_id": row["interaction_id"], **check} for row in rows]
    context.writer.write_table(InteractionChecks, build_nullable_rows(InteractionChecks, checks))
    context.register_traits(method, dict.fromkeys(each.trait for each in hypotheses))
    reason = "the study has no genotypes with traits, so the studies that do test it"
    return [{"interaction_id": row["interaction_id"], "reason": reason} for row in rows]


def read_claims(reader: OutputReader) -> dict[str, Hypothesis]:
    """Return the hypotheses that `reader`'s study could not test, by interaction ID."""
    return {
        row["interaction_id"]: Hypothesis(
            row["trait"],
            tuple(row["loci"]),
            tuple(row["coding"]),
            row["direction"] or 0,
            tuple(row["effect_alleles"] or ()) or None,
            np.nan if row["claimed_beta"] is None else row["claimed_beta"],
            np.nan if row["claimed_neglog10p"] is None else row["claimed_neglog10p"],
        )
        for row in reader.read_table(Hypotheses).to_pylist()
    }
