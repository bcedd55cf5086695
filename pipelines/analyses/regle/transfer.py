"""The `regle_transfer` analysis: evaluate another study's frozen disease scores in this one."""

import numpy as np
import pandas as pd
from pydantic import Field

from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.identity import SharedVariants
from pipelines.analyses.polygenic.external_scores import WeightMatcher
from pipelines.analyses.regle.scores import evaluate_risk_scores
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.builds import get_study_build
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import StudyOutputs
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import TableCollector
from pipelines.readers.annotations.weights import GENOTYPE_WEIGHT_COLUMNS, ScoringFileWeights
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.regle import RegleParts, RegleWeights


class RegleTransferSection(ConfigModel):
    """The `regle_transfer:` section. `diseases` maps the source study's names to this study's."""

    study: str
    diseases: dict[str, str] = {}  # noqa: RUF012
    pcs: int = Field(default=10, ge=0, le=100)
    bootstraps: int = Field(default=300, ge=20, le=100_000)
    min_match: float = Field(default=0.5, gt=0, le=1)


class RegleTransferSettings(SeededSettings):
    """The study keys that the `regle_transfer` analysis reads."""

    regle_transfer: RegleTransferSection


def run_regle_transfer(context: AnalysisContext[RegleTransferSettings]) -> None:
    """Apply the source study's weights, and evaluate them in samples that did not fit them."""
    settings = context.settings.regle_transfer
    source = context.other_studies.get(settings.study, StudyOutputs({}, {}))
    weights = pd.DataFrame()
    if "regle_scores" in source:
        weights = source["regle_scores"].read_dataframe(RegleWeights)
    if weights.empty:
        raise InterlociError(f"`regle_transfer`: `{settings.study}` has no fresh disease score.")
    genotypes = context.upstream.load(FILTERED_GENOTYPES)
    cohort = context.upstream.load(COHORT).with_pcs(context, genotypes, settings.pcs)
    same_build = get_study_build(source) == get_study_build(context.upstream)
    if not same_build:
        weights["chrom"] = UNPLACED_CHROMOSOME  # so that variants are matched by ID
    held_out = _select_held_out_samples(context, genotypes, source, same_build=same_build)
    single_partition = np.zeros_like(genotypes.chromosome_indices)
    matcher = WeightMatcher(genotypes, single_partition, False, settings.min_match)
    binary_traits = {
        trait.casefold(): trait for trait, kind in cohort.kinds.items() if kind == "binary"
    }
    tables = TableCollector()
    for source_disease, disease_weights in weights.groupby("disease"):
        requested_name = settings.diseases.get(source_disease, source_disease)
        disease = binary_traits.get(requested_name.casefold())
        if not disease:
            context.add_note(
                f"This study has no binary trait `{source_disease}`. Map it to one in "
                "`regle_transfer.diseases`."
            )
            continue
        scores = {
            model: _compute_scores(context, matcher, f"{source_disease}, {model}", model_weights)
            for model, model_weights in disease_weights.groupby("model")
        }
        with context.skip_untestable(disease, "Not evaluated"):
            outcome = cohort.build_outcome(disease, held_out)
            rows = evaluate_risk_scores(
                scores, outcome, bootstraps=settings.bootstraps, seed=context.settings.seed
            )
            tables.add_rows(rows, disease=disease, other_study=settings.study)
    tables.write_tables(context.writer)


def _select_held_out_samples(
    context: AnalysisContext[RegleTransferSettings],
    genotypes: FilteredGenotypes,
    source: StudyOutputs,
    *,
    same_build: bool,
) -> list[int]:
    """Return this study's sample indices, without those whose genotypes fitted the scores."""
    source_genotypes = source.load(FILTERED_GENOTYPES)
    splits = source["regle_scores"].read_dataframe(RegleParts)
    training_ids = splits["sample"][splits["part"] != "evaluate"]
    training_indices = np.flatnonzero(source_genotypes.sample_ids.isin(training_ids))
    shared = SharedVariants.from_genotypes(
        source_genotypes, genotypes, "position" if same_build else "rsid"
    )
    matches = shared.find_sample_matches(context.runner)
    pairs = matches.pairs[matches.is_duplicate]
    overlapping = np.unique(pairs[np.isin(pairs[:, 0], training_indices), 1])
    if len(overlapping):
        context.add_note(
            f"{len(overlapping):,} samples are left out, because their genotypes match samples "
            "that fitted the scores."
        )
    return np.setdiff1d(genotypes.sample_indices, overlapping).tolist()


def _compute_scores(
    context: AnalysisContext[RegleTransferSettings],
    matcher: WeightMatcher,
    name: str,
    rows: pd.DataFrame,
) -> np.ndarray:
    rows[GENOTYPE_WEIGHT_COLUMNS] = np.outer(rows["weight"], range(3))
    weights = ScoringFileWeights(name, f"`{name}`: {len(rows):,} frozen weights.", rows)
    compute_scores = matcher.match_weights(context, weights)
    return compute_scores(np.ones(len(matcher.parts), bool)).values[0, :, 0]


ANALYSIS = Analysis(
    name="regle_transfer",
    description="Another study's frozen disease scores, evaluated in `regle_scores`.",
    order=360,
    settings=RegleTransferSettings,
    trigger_keys=("regle_transfer",),
    requires=("study", "genotypes", "qc", "cohort"),
    optional_inputs=("structure",),
    cross_study=CrossStudyDependency(
        ("study", "genotypes", "qc", "regle_scores"),
        get_study=lambda settings: settings.regle_transfer.study,
    ),
    run=run_regle_transfer,
)
