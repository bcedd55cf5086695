"""The `gxe` analysis: test every variant for an interaction with each exposure."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from compute.core.arrays import FloatArray
from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.gxe.environments import fit_environment_test, list_environment_contrasts
from compute.gxe.exposures import ExposureTest
from compute.robust.scan import RobustTest
from compute.stats.coarsening import is_dominated
from compute.stats.disclosure import MIN_GROUP_SIZE
from pipelines.analyses.cohort.analysis import COHORT, validate_cohort
from pipelines.analyses.cohort.trait_units import declare_trait_units, digest_traits
from pipelines.analyses.gwas.checks import check_inflation
from pipelines.analyses.gwas.context_scans import ScanLabel, summarize_context_scans
from pipelines.analyses.gwas.robust_scans import (
    INFLATION_CHECK,
    RobustScanMetadata,
    RobustScanner,
    RobustScanSection,
    estimate_scan_seconds,
    load_section_cohort,
)
from pipelines.analyses.gxe.exposures import (
    ENVIRONMENT,
    MAX_LEVELS,
    MIN_LEVEL_SAMPLES,
    Exposures,
    resolve_exposures,
)
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.settings import SeededSettings
from pipelines.framework.tables import TableCollector
from pipelines.framework.units import compute_units
from pipelines.readers.files import Names
from warehouse.schema.context import ContextScans, Gxe

_JOINT_COLUMNS = """
    * REPLACE (joint_neglog10p AS neglog10p, NULL::DOUBLE AS beta, NULL::DOUBLE AS se),
    exposure AS term
"""


class GxeSection(RobustScanSection):
    """The `gxe:` section. `covariate_interactions` adjusts for each covariate x the exposure."""

    exposures: Names | None = Field(default=None, min_length=1, max_length=100)
    errors: Literal["robust", "classical"] = "robust"
    covariate_interactions: bool = True


class GxeSettings(SeededSettings):
    """The study keys that `gxe` reads."""

    gxe: GxeSection


def run_gxe(context: AnalysisContext[GxeSettings]) -> RobustScanMetadata:
    """Scan the genome for each new or changed trait, and check the inflation of all scans."""
    section = context.settings.gxe
    exposures = resolve_exposures(context.upstream.load(COHORT), section.exposures)
    cohort = load_section_cohort(context, "gxe", section)
    exposure_digest = digest_values(exposures.values.to_numpy(float), *exposures.values)
    digests = digest_traits(cohort, cohort.select_traits("gxe", section.traits), exposure_digest)
    digests = {
        trait: digest_values(digests[trait], cohort.digest_records(trait)) for trait in digests
    }
    scanned_traits = compute_units(context, digests, partial(_scan_batch, exposures), bool)
    context.require_tested_trait(scanned_traits)
    scans = context.writer.read_dataframe(ContextScans).query("scan == 'gxe'")
    check_inflation(context, scans, "gxe")
    return RobustScanMetadata.from_scans(scans)


def _scan_batch(
    exposures: Exposures, context: AnalysisContext[GxeSettings], traits: list[str]
) -> dict[str, bool]:
    """Scan `traits` with every exposure in one pass, and return the traits that have a scan."""
    scanner = RobustScanner(context, "gxe", context.settings.gxe)
    tests: dict[ScanLabel, RobustTest] = {}
    for trait in traits:
        with context.skip_untestable(trait, "Skipped"):
            covariates = scanner.build_covariates(trait)
            tests |= _fit_exposure_tests(scanner, trait, covariates, exposures)
            if exposures.has_environments:
                tests |= _fit_environment_tests(scanner, trait, covariates)
    if not tests:
        return {}
    scanner.write_tests(Gxe, tests, ("joint_neglog10p", "main_beta", "main_se"))

    summarize_scans = partial(summarize_context_scans, context, Gxe)
    tables, classifier = TableCollector(), scanner.build_classifier()
    select = "*, exposure AS term"
    tables.add_rows(summarize_scans("gxe", list(tests), select=select, classifier=classifier))
    if joint_labels := [label for label, test in tests.items() if isinstance(test, ExposureTest)]:
        tables.add_rows(summarize_scans("gxe_joint", joint_labels, select=_JOINT_COLUMNS))
    tables.write_tables(context.writer)
    return scanner.list_scanned_traits(list(tests))


def _fit_exposure_tests(
    scanner: RobustScanner, trait: str, covariates: FloatArray, exposures: Exposures
) -> dict[ScanLabel, RobustTest]:
    context, section = scanner.context, scanner.context.settings.gxe
    tests: dict[ScanLabel, RobustTest] = {}
    for name, values in exposures.values.items():
        with context.skip_untestable(trait, f"Not tested with `{name}`"):
            if exposures.variables[name] == trait:
                raise UntestableError("it is the exposure")
            test = ExposureTest.fit(
                scanner.cohort.traits[trait].to_numpy(),
                values.to_numpy(float),
                covariates,
                is_binary=scanner.cohort.kinds[trait] == "binary",
                transform=section.transform,
                is_robust=section.errors == "robust",
                covariate_interactions=section.covariate_interactions,
            )
            _require_safe_contributions(context, test.exposure, "the exposure's variance")
            _require_safe_contributions(context, test.null_model.residuals, "the trait's variance")
            tests[_label_exposure_test(trait, name, scanner.get_model_name(trait), test)] = test
    return tests


def _label_exposure_test(trait: str, exposure: str, model: str, test: ExposureTest) -> ScanLabel:
    mean = np.average(test.exposure, weights=test.null_model.root_weights**2)
    levels = np.unique(test.exposure)
    lower, upper = levels if len(levels) == 2 else (None, None)
    return ScanLabel(trait, exposure, model, test.scale, mean, test.exposure.std(), lower, upper)


def _fit_environment_tests(
    scanner: RobustScanner, trait: str, covariates: FloatArray
) -> dict[ScanLabel, RobustTest]:
    context, records = scanner.context, scanner.cohort.get_records(trait)
    if records is None or len(records.environment_names) < 2:
        context.add_note("Not tested across environments: it has no records in two.", trait=trait)
        return {}
    contrasts = list_environment_contrasts(records)
    if len(records.environment_names) > MAX_LEVELS:
        contrasts = {None: contrasts[None]}
        note = f"It has over {MAX_LEVELS} environments, so only their index is tested."
        context.add_note(note, trait=trait)
    tests = {}
    for environment, scores in contrasts.items():
        is_scored = scores[records.environments] != 0
        if len(np.unique(records.samples[is_scored])) < MIN_LEVEL_SAMPLES:
            note = f"An environment with under {MIN_LEVEL_SAMPLES} samples is not tested."
            context.add_note(note, trait=trait)
            continue
        name = ENVIRONMENT if environment is None else f"{ENVIRONMENT}={environment}"
        with context.skip_untestable(trait, f"Not tested with `{name}`"):
            test = fit_environment_test(records, scores, covariates)
            _require_safe_contributions(context, test.null_model.residuals, "the trait's variance")
            tests[ScanLabel(trait, name, scanner.get_model_name(trait), "original")] = test
    return tests


def _require_safe_contributions(
    context: AnalysisContext[GxeSettings], values: FloatArray, description: str
) -> None:
    """Under disclosure control, raise `UntestableError` if a few samples dominate `values`."""
    if context.writer.policy and is_dominated(values):
        raise UntestableError(
            f"fewer than {MIN_GROUP_SIZE} samples hold most of {description}, and the results "
            "would reveal their data. Look for a mistyped value"
        )


def validate_gxe(context: ValidationContext[GxeSettings]) -> None:
    """Check the section's traits, covariates and exposures."""
    section, cohort = context.settings.gxe, context.get_result(validate_cohort)
    exposures = resolve_exposures(cohort, section.exposures)
    names = [*exposures.values, *["the environments"] * exposures.has_environments]
    cohort = cohort.select_covariates("gxe", section.covariates)
    trait_count = len(cohort.select_traits("gxe", section.traits))
    context.log_message(f"To scan: {trait_count} trait(s) with {', '.join(names)}.")


def estimate_gxe_seconds(settings: GxeSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    exposure_count = len(settings.gxe.exposures or [ENVIRONMENT])
    return estimate_scan_seconds(settings.gxe, size, term_count=2 * exposure_count)


ANALYSIS = Analysis(
    name="gxe",
    description="One row of `gxe` per trait, exposure and variant, with the points that plot them.",
    order=192,
    settings=GxeSettings,
    trigger_keys=("gxe",),
    requires=("genotypes", "qc", "cohort"),
    checks=INFLATION_CHECK,
    units=declare_trait_units("gxe"),
    run=run_gxe,
    estimate_cpu_seconds=estimate_gxe_seconds,
    validate=validate_gxe,
)
