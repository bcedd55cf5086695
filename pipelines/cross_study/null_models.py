"""One study's null models, which all the findings that it tests share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compute.core.arrays import BoolArray
from compute.core.chunks import Runner
from compute.mixed.whole_genome import WholeGenomeNullFitter, WholeGenomeNullModel
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.framework.outputs import StudyOutputs

_SEED = 1
_MAX_CACHED_MODELS = 3  # each can hold the Cholesky factor of a dense GRM


@dataclass(frozen=True)
class CovariateChoice:
    """A section's `covariates`, in a form that another study can follow.

    Attributes:
        listed: The variables that it lists. Another study adjusts for those that it has.
        omitted: Its study's other covariates. Another study omits those of the same names.
    """

    listed: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()

    @classmethod
    def from_section(cls, cohort: Cohort, covariates: list[str] | None) -> "CovariateChoice":
        """Describe the `covariates` of a section of the study with `cohort`."""
        if covariates is None:
            return cls()
        omitted = (name for name in cohort.covariate_names if name not in covariates)
        return cls(tuple(covariates), tuple(omitted))

    def select_covariates(self, cohort: Cohort) -> Cohort:
        """Return `cohort` with its own covariates, less the omitted and plus the listed ones."""
        kept = [name for name in cohort.covariate_names if name not in self.omitted]
        names = list(dict.fromkeys([*kept, *filter(cohort.has_variable, self.listed)]))
        if names == cohort.covariate_names:
            return cohort
        return cohort.select_covariates("replication", names)


ALL_COVARIATES = CovariateChoice()
_ModelKey = tuple[str, frozenset[int], bool, CovariateChoice]


class StudyModels:
    """A genotyped study's data, and its most recently used null models.

    Attributes:
        genotypes: The study's genotypes.
        cohort: Its traits and all its covariates.
        runner: Runs the products with its genetic relationship matrix (GRM).
    """

    def __init__(self, outputs: StudyOutputs, runner: Runner) -> None:
        self.genotypes = outputs.load(FILTERED_GENOTYPES)
        self.cohort = outputs.load(COHORT)
        self.runner = runner
        self._models: dict[_ModelKey, WholeGenomeNullModel] = {}
        self._cohorts: dict[CovariateChoice, Cohort] = {}

    def get_cohort(self, covariates: CovariateChoice) -> Cohort:
        """Return the cohort with `covariates`, and with sex if the study has a sex chromosome."""
        if covariates not in self._cohorts:
            selected = covariates.select_covariates(self.cohort)
            self._cohorts[covariates] = selected.with_sex_covariates()
        return self._cohorts[covariates]

    def find_measured_samples(self, trait: str, choices: Iterable[CovariateChoice]) -> BoolArray:
        """Return whether each sample has a value of `trait` under any of the `choices`."""
        columns = [self.get_cohort(choice).traits[trait] for choice in set(choices)]
        return np.any([column.notna() for column in columns], axis=0)

    @cached_property
    def _fitter(self) -> WholeGenomeNullFitter:
        kinship = self.genotypes.build_kinship()
        return WholeGenomeNullFitter(kinship, _SEED, self.runner.without_checkpoints())

    def fit_null_model(
        self,
        trait: str,
        excluded_samples: frozenset[int] = frozenset(),
        *,
        is_risk_scale: bool = False,
        covariates: CovariateChoice = ALL_COVARIATES,
    ) -> WholeGenomeNullModel:
        """Return a trait's mixed model, fitting it unless it is cached.

        Args:
            trait: The study's own name for the trait.
            excluded_samples: The indices of the samples to leave out.
            is_risk_scale: Whether to treat a binary trait as quantitative.
            covariates: Those that the finding's section chose.

        Raises:
            UntestableError: If no model can be fitted.
        """
        key = trait, excluded_samples, is_risk_scale, covariates
        model = self._models.pop(key, None)
        if model is None:
            samples = np.setdiff1d(self.genotypes.sample_indices, list(excluded_samples))
            outcome = self.get_cohort(covariates).build_outcome(trait, samples.tolist())
            model = self._fitter.fit(
                replace(outcome, is_binary=False) if is_risk_scale else outcome
            )
        self._models = dict([*self._models.items(), (key, model)][-_MAX_CACHED_MODELS:])
        return model
