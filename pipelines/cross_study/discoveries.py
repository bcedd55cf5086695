"""Summarise one study's findings once, so that replicating them never reads its genotypes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.blocks import read_dosages, thin_evenly
from compute.genotypes.coding import Coding
from compute.gwas import scan
from compute.meta.comparability import TraitMoments
from compute.meta.genotypic import ContrastScores, score_contrasts
from compute.meta.replication import list_ld_proxies
from compute.mixed.models import IndependentModel, TraitModels
from compute.mixed.null import NullModel, Outcome
from compute.stats.transforms import apply_inverse_normal_transform
from compute.terms.genotypic import has_separation
from compute.verdicts.rules import SUPPORTED
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.cross_study.comparison import Comparison
from pipelines.cross_study.null_models import ALL_COVARIATES, CovariateChoice, StudyModels
from pipelines.cross_study.overlaps import OVERLAPS
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import read_intermediate_result, write_intermediate_result
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.interactions import Interactions
from warehouse.storage.outputs import OutputReader

_STRAND_VARIANTS = 2000  # evenly spaced, from which another study's strand is inferred
_LEADS_PER_CHROMOSOME = 20  # so that a study with other variants has one of them
_MIN_LEAD_Z = 1.96


class DiscoverySettings(ConfigModel):
    """The study, and its traits that have findings."""

    study: str
    traits: list[str]


@dataclass(frozen=True)
class DiscoveryMetadata:
    """The number of findings."""

    findings: int


@dataclass(frozen=True)
class DiscoveredFinding:
    """An interaction to replicate.

    Attributes:
        interaction_id: Its ID in `interactions`.
        coding: Each variant's coding.
        proxies: For each variant, its own index and then those of its LD proxies, each with its
            signed correlation. The indices are those of `Discoveries.variant_frame`.
        beta: The effect to replicate, or NaN. It is 1 for a genotypic finding, whose effect in
            another study is a multiple of its pattern.
        is_supported: Whether its verdict is `supported`.
        contrasts: The pattern of a genotypic finding.
        is_risk_scale: Whether a binary trait is tested by risk, because of separation.
        covariates: Those that the section that found it chose.
    """

    interaction_id: str
    coding: tuple[Coding, ...]
    proxies: list[list[tuple[int, float]]]
    beta: float
    is_supported: bool = False
    contrasts: ContrastScores | None = None
    is_risk_scale: bool = False
    covariates: CovariateChoice = ALL_COVARIATES


@dataclass(frozen=True)
class DiscoveredTrait:
    """A trait with findings.

    Attributes:
        findings: Its interactions, the most significant first.
        is_binary: Whether it is binary.
        moments: Its sample size, mean and SD.
        packed_samples: A bit mask of the samples that were analysed, in hexadecimal.
        lead_z: By variant index, the z-scores of the strongest additive effects.
    """

    findings: list[DiscoveredFinding]
    is_binary: bool
    moments: TraitMoments
    packed_samples: str
    lead_z: dict[int, float]

    def are_analysed(self, samples: IntArray) -> BoolArray:
        """Return whether the study analysed each of the sample indices `samples` for the trait."""
        return (
            np.unpackbits(np.frombuffer(bytes.fromhex(self.packed_samples), np.uint8))[samples] > 0
        )


@dataclass(frozen=True)
class Discoveries:
    """All that another study needs to test one study's findings.

    Attributes:
        traits: By the study's own name.
        variant_columns: The columns of `variant_frame`, and its index as `index`.
        variant_count: The number of variants in the study.
        ploidy: 1 or 2.
    """

    traits: dict[str, DiscoveredTrait] = field(default_factory=dict)
    variant_columns: dict[str, list[Any]] = field(default_factory=dict)
    variant_count: int = 0
    ploidy: int = 2

    @cached_property
    def variant_frame(self) -> pd.DataFrame:
        """The rows of `FilteredGenotypes.variant_frame` that are needed, with their indices."""
        return pd.DataFrame(self.variant_columns).set_index("index")


def run_discoveries(context: AnalysisContext[DiscoverySettings]) -> DiscoveryMetadata:
    """Store the study's findings with their proxies, and its traits' directions and moments."""
    outputs = context.other_studies[context.settings.study]
    genotypes, models = outputs.load(FILTERED_GENOTYPES), StudyModels(outputs, context.runner)
    interactions = outputs["verdicts"].read_dataframe(Interactions)
    interactions = interactions.sort_values(["neglog10p", "interaction_id"], ascending=False)
    positions = compute_genomic_positions(genotypes.variant_frame)
    variant_ids = interactions["variants"].explode().unique()
    proxies = {}
    for variant_id, index in zip(
        variant_ids, genotypes.find_variant_indices(variant_ids), strict=True
    ):
        indices, correlations = list_ld_proxies(genotypes.ld_reference, positions, index)
        proxies[variant_id] = list(zip(indices.tolist(), correlations.tolist(), strict=True))

    findings: dict[str, list[DiscoveredFinding]] = {trait: [] for trait in context.settings.traits}
    for trait, trait_findings in findings.items():
        rows = interactions[interactions["trait"] == trait].to_dict("records")
        trait_findings += [_describe_finding(models, row, proxies) for row in rows]
    outcomes = [
        models.get_cohort(strongest.covariates).build_outcome(trait)
        for trait, (strongest, *_) in findings.items()
    ]
    traits = {}
    leads = _find_additive_leads(models, outcomes)
    for trait, outcome, lead_z in zip(findings, outcomes, leads, strict=True):
        choices = (finding.covariates for finding in findings[trait])
        is_analysed = models.find_measured_samples(trait, choices)
        traits[trait] = DiscoveredTrait(
            findings=findings[trait],
            is_binary=outcome.is_binary,
            moments=TraitMoments.from_values(outcome.values),
            packed_samples=np.packbits(is_analysed).tobytes().hex(),
            lead_z=lead_z,
        )
    variant_count = len(positions)
    needed = set(thin_evenly(np.ones(variant_count, bool), _STRAND_VARIANTS).tolist())
    needed.update(*leads, (index for each in proxies.values() for index, _ in each))
    variants = genotypes.variant_frame.iloc[sorted(needed)].reset_index(names="index")
    discoveries = Discoveries(
        traits, variants.to_dict("list"), variant_count, genotypes.source.ploidy
    )
    write_intermediate_result(context.writer, discoveries)
    return DiscoveryMetadata(findings=len(interactions))


def _describe_finding(
    models: StudyModels,
    row: dict[str, Any],
    proxies: dict[str, list[tuple[int, float]]],
) -> DiscoveredFinding:
    """Convert a row of `interactions`. A genotypic one gets its pattern, if that is estimable."""
    listed = list(row["covariates"]) if pd.api.types.is_list_like(row["covariates"]) else None
    covariates = CovariateChoice.from_section(models.cohort, listed)
    finding = DiscoveredFinding(
        row["interaction_id"],
        tuple(row["coding"]),
        [proxies[variant] for variant in row["variants"]],
        row["beta"],
        is_supported=row["verdict"] == SUPPORTED,
        covariates=covariates,
    )
    if "genotypic" not in finding.coding:
        return finding
    outcome = models.get_cohort(covariates).build_outcome(row["trait"])
    variants = np.array([candidates[0][0] for candidates in finding.proxies])
    dosages = read_dosages(models.genotypes.source, variants, outcome.samples)
    is_risk_scale = outcome.is_binary and has_separation(dosages, outcome.values)
    try:
        model = models.fit_null_model(
            row["trait"], is_risk_scale=is_risk_scale, covariates=covariates
        )
        contrasts = score_contrasts(model, dosages)
    except UntestableError:
        return replace(finding, beta=np.nan)
    return replace(finding, beta=1.0, contrasts=contrasts, is_risk_scale=is_risk_scale)


def _find_additive_leads(models: StudyModels, outcomes: list[Outcome]) -> list[dict[int, float]]:
    """Scan the ranks of all `outcomes` in one pass, and keep each chromosome's strongest."""
    ranked = (
        replace(outcome, values=apply_inverse_normal_transform(outcome.values), is_binary=False)
        for outcome in outcomes
    )
    null_models = map(IndependentModel, map(NullModel.fit_independent, ranked))
    chromosomes, runner = models.genotypes.chromosome_indices, models.runner.without_checkpoints()

    def select_strongest(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["z"].abs() >= _MIN_LEAD_Z].sort_values("neglog10p", ascending=False)
        return rows.groupby(["trait", "chrom"]).head(_LEADS_PER_CHROMOSOME)

    blocks = [
        select_strongest(
            rows.assign(z=rows["beta"] / rows["se"], chrom=chromosomes[rows["variant"]])
        )
        for rows in scan(
            models.genotypes.source, TraitModels(dict(enumerate(null_models))), runner=runner
        )
    ]
    leads = select_strongest(pd.concat(blocks)).set_index("variant")
    return [leads["z"][leads["trait"] == index].to_dict() for index in range(len(outcomes))]


def _read_discoveries(reader: OutputReader) -> Discoveries:
    return read_intermediate_result(reader, Discoveries)


def load_discoveries(context: AnalysisContext[Any], key: str) -> Discoveries:
    """Return the findings of the study `key`, from `context.upstream`."""
    return DISCOVERIES.load_results(context, key, _read_discoveries)


DISCOVERIES = Comparison(
    kind="discoveries",
    asset_name="discoveries",
    description="A study's findings with their LD proxies, stored privately for replication.",
    analyses=(*OVERLAPS.analyses, "verdicts"),
    run=run_discoveries,
)
