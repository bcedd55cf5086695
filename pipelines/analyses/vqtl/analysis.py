"""The `vqtl` analysis: test every variant for an effect on each trait's variance."""

from compute.core.errors import UntestableError
from compute.robust.scan import RobustTest
from compute.stats.coarsening import is_dominated
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.vqtl.dispersion import DispersionTest
from pipelines.analyses.cohort.analysis import validate_cohort
from pipelines.analyses.cohort.data import require_quantitative_traits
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
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import VARIANCE_HITS
from pipelines.framework.outputs import Provider
from pipelines.framework.settings import SeededSettings
from pipelines.framework.units import compute_units
from warehouse.schema.context import ContextScans, Vqtl
from warehouse.storage.outputs import OutputReader

_TERM = "variance"


class VqtlSettings(SeededSettings):
    """The study keys that `vqtl` reads."""

    vqtl: RobustScanSection


def run_vqtl(context: AnalysisContext[VqtlSettings]) -> RobustScanMetadata:
    """Scan the genome for each new or changed trait, and check the inflation of all scans."""
    section = context.settings.vqtl
    cohort = load_section_cohort(context, "vqtl", section)
    traits = require_quantitative_traits(context, cohort, "vqtl", section.traits)
    scanned_traits = compute_units(context, digest_traits(cohort, traits), _scan_batch, bool)
    context.require_tested_trait(scanned_traits)
    scans = context.writer.read_dataframe(ContextScans)
    check_inflation(context, scans, "vqtl")
    return RobustScanMetadata.from_scans(scans)


def _scan_batch(context: AnalysisContext[VqtlSettings], traits: list[str]) -> dict[str, bool]:
    """Scan `traits` in one pass, and return those that have a scan."""
    section = context.settings.vqtl
    scanner, tests = RobustScanner(context, "vqtl", section), dict[ScanLabel, RobustTest]()
    for trait in traits:
        with context.skip_untestable(trait, "Skipped"):
            values = scanner.cohort.traits[trait].to_numpy()
            test = DispersionTest.fit(values, scanner.build_covariates(trait), section.transform)
            if context.writer.policy and is_dominated(test.null_model.residuals):
                raise UntestableError(
                    f"fewer than {MIN_GROUP_SIZE} samples dominate its residuals, and the "
                    "results would reveal their data. Set `vqtl.transform: rank_normal`"
                )
            tests[ScanLabel(trait, _TERM, scanner.get_model_name(trait), test.scale)] = test
    if not tests:
        return {}
    scanner.write_tests(Vqtl, tests)
    select, classifier = f"*, '{_TERM}' AS term", scanner.build_classifier()
    tables = summarize_context_scans(
        context, Vqtl, "vqtl", list(tests), select=select, classifier=classifier
    )
    for table, rows in tables.items():
        context.writer.write_table(table, rows)
    return scanner.list_scanned_traits(list(tests))


def _read_hits(reader: OutputReader) -> dict[str, list[str]]:
    scans = reader.read_dataframe(ContextScans, ["trait", "threshold"])
    with reader.query_table(Vqtl, scans=scans) as connection:
        hits = connection.sql("""
            SELECT trait, list(variant) FROM part JOIN scans USING (trait)
            WHERE neglog10p >= threshold GROUP BY trait
        """).fetchall()
    return dict(hits)


def validate_vqtl(context: ValidationContext[VqtlSettings]) -> dict[str, list[str]]:
    """Check the section's traits and covariates. No hits are known yet."""
    section = context.settings.vqtl
    cohort = context.get_result(validate_cohort).select_covariates("vqtl", section.covariates)
    traits, _ = cohort.select_quantitative_traits("vqtl", section.traits)
    context.log_message(f"To scan: {len(traits)} trait(s), by the {section.model} model.")
    return {}


ANALYSIS = Analysis(
    name="vqtl",
    description="One row of `vqtl` per trait and variant, with the points that plot them.",
    order=194,
    settings=VqtlSettings,
    trigger_keys=("vqtl",),
    requires=("genotypes", "qc", "cohort"),
    checks=INFLATION_CHECK,
    provides=(Provider(VARIANCE_HITS, _read_hits),),
    units=declare_trait_units("vqtl"),
    run=run_vqtl,
    estimate_cpu_seconds=lambda settings, size: estimate_scan_seconds(settings.vqtl, size),
    validate=validate_vqtl,
)
