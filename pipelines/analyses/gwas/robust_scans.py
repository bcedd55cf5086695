"""The study keys and the steps that `gxe` and `vqtl` share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import FloatArray
from compute.gwas.call_patterns import adjust_for_call_patterns, compute_call_pattern_axes
from compute.gwas.inflation import MAX_INFLATION
from compute.robust.scan import RobustTest, fit_relatedness_models, scan_robust_tests
from compute.stats.scales import Transform
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.data import MODEL_NAMES, Cohort, ModelChoice
from pipelines.analyses.cohort.filtered_genotypes import (
    FILTERED_GENOTYPES,
    KINSHIP_VARIANTS,
    FilteredGenotypes,
)
from pipelines.analyses.gwas.checks import InflationClassifier
from pipelines.analyses.gwas.context_scans import ScanLabel
from pipelines.analyses.gwas.rows import label_rows
from pipelines.framework.context import AnalysisContext
from pipelines.framework.estimates import StudySize
from pipelines.readers.files import Names
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.base import ResultTable
from warehouse.schema.context import ContextScans

INFLATION_CHECK = {"inflation": f"Linkage explains any genomic inflation above {MAX_INFLATION}."}


class RobustScanSection(ConfigModel):
    """The keys of both `gxe:` and `vqtl:`, which mean what they do in `gwas:`."""

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    model: ModelChoice = "mixed"
    pcs: int = Field(default=0, ge=0, le=100)
    transform: Transform = "auto"
    min_maf: float = Field(default=0.01, ge=0, le=0.5)


@dataclass(frozen=True)
class RobustScanMetadata:
    """The numbers of scanned traits and, over all their scans, of tests and significant ones."""

    traits: int
    tests: int
    significant: int

    @classmethod
    def from_scans(cls, scans: pd.DataFrame) -> "RobustScanMetadata":
        """Summarise `scans`, which are rows of `context_scans`."""
        test_count, significant_count = scans[["n_tests", "n_significant"]].sum()
        return cls(scans["trait"].nunique(), int(test_count), int(significant_count))


@dataclass(frozen=True)
class RobustScanner:
    """Runs one batch of a section's tests.

    Attributes:
        context: The running analysis, whose settings have `seed`.
        study_key: The section's name.
        section: Its settings.
    """

    context: AnalysisContext[Any]
    study_key: str
    section: RobustScanSection

    @property
    def genotypes(self) -> FilteredGenotypes:
        """The study's genotypes."""
        return self.context.upstream.load(FILTERED_GENOTYPES)

    @cached_property
    def cohort(self) -> Cohort:
        """The traits, with the section's covariates and its principal components."""
        cohort = load_section_cohort(self.context, self.study_key, self.section)
        return cohort.with_pcs(self.context, self.genotypes, self.section.pcs)

    @cached_property
    def _call_pattern_axes(self) -> FloatArray:
        genotypes = self.genotypes
        return compute_call_pattern_axes(
            genotypes.source, genotypes.is_autosomal, genotypes.sample_indices
        )

    def build_covariates(self, trait: str) -> FloatArray:
        """Return the covariates of `trait`, with any patterns of missing calls that affect it.

        Raises:
            UntestableError: If no model of the trait can be fitted.
        """
        covariates, outcome = self.cohort.covariates.to_numpy(), self.cohort.build_outcome(trait)
        if self.section.model != "mixed":
            return covariates
        basis = adjust_for_call_patterns(self._call_pattern_axes, outcome).basis
        added = np.full((len(covariates), basis.shape[1] - outcome.basis.shape[1]), np.nan)
        added[outcome.samples] = basis[:, outcome.basis.shape[1] :]
        return np.hstack([covariates, added])

    def get_model_name(self, trait: str) -> str:
        """Return the published name of the model of `trait`."""
        return MODEL_NAMES[self.section.model, self.cohort.kinds[trait] == "binary"]

    def build_classifier(self) -> InflationClassifier:
        """Return the classifier of these scans' genomic inflation."""
        return InflationClassifier(self.genotypes, self.section.min_maf, self.context.settings.seed)

    def write_tests(
        self,
        table: type[ResultTable],
        tests: dict[ScanLabel, RobustTest],
        optional_columns: tuple[str, ...] = (),
    ) -> None:
        """Scan the genome, and store the results.

        Args:
            table: The table to fill. Its column `exposure`, if it has one, gets each label's term.
            tests: At least one test.
            optional_columns: Columns to fill with NULL if no test gives them.
        """
        genotypes, runner, models = self.genotypes, self.context.runner, None
        all_tests = list(tests.values())
        if self.section.model == "mixed":
            kinship = genotypes.build_kinship(groups=genotypes.loco_groups)
            covariates, seed = self.cohort.covariates.to_numpy(), self.context.settings.seed
            models = fit_relatedness_models(
                all_tests, covariates, kinship, seed=seed, runner=runner
            )
        blocks = scan_robust_tests(
            genotypes.source,
            all_tests,
            genotypes.loco_groups,
            models,
            min_maf=self.section.min_maf,
            runner=runner,
        )
        terms = pd.array([label.term for label in tests], "str")
        is_ranked = np.array([label.is_ranked for label in tests])

        def iter_blocks() -> Iterator[pd.DataFrame]:
            for block in blocks:
                indices = block["test"].to_numpy()
                yield block.assign(
                    trait=indices, exposure=terms[indices], is_ranked=is_ranked[indices]
                )

        traits = [label.trait for label in tests]
        rows = label_rows(iter_blocks(), genotypes, traits, optional_columns)
        self.context.writer.write_table(table, rows, keys_are_unique=True)

    def list_scanned_traits(self, labels: list[ScanLabel]) -> dict[str, bool]:
        """Return the traits that have a scan, after a note on each of `labels` without one."""
        scans = self.context.writer.read_dataframe(ContextScans, ["trait", "term"])
        scanned = set(scans.itertuples(index=False, name=None))
        for label in labels:
            if (label.trait, label.term) not in scanned:
                self.context.add_note(
                    f"No variant can be tested for `{label.term}`: all are too rare, or their "
                    "results are withheld.",
                    trait=label.trait,
                )
        return dict.fromkeys(scans["trait"], True)


def estimate_scan_seconds(
    section: RobustScanSection, size: StudySize, term_count: int = 1
) -> float:
    """Return the approximate CPU time of `section`, at `size` with `term_count` terms a trait."""
    seconds_per_term = 1e-9 * size.count_genotypes() * (1 + 3 * size.has_dosages)
    if section.model == "mixed":
        seconds_per_term += 2e-8 * size.count_genotypes(KINSHIP_VARIANTS)
    return seconds_per_term * term_count * size.count_traits(section.traits)


def load_section_cohort(
    context: AnalysisContext[Any], study_key: str, section: RobustScanSection
) -> Cohort:
    """Return the cohort of `context` with the covariates of `section`, named `study_key`."""
    cohort = context.upstream.load(COHORT).select_covariates(study_key, section.covariates)
    return cohort.with_sex_covariates()
