"""A study's traits and covariates, aligned with its genotyped samples."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.genotypes.blocks import impute_mean_dosage, read_dosages
from compute.mixed.models import fit_nulls
from compute.mixed.null import Outcome
from compute.stats.records import TraitRecords
from compute.stats.scales import Scale, Transform, choose_trait_scale
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.cohort.structure import STRUCTURE_METADATA
from pipelines.framework.context import AnalysisContext
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.structure import Pcs

ModelChoice = Literal["mixed", "linear"]
# The published name of a model, by a section's `model` and by whether the trait is binary.
MODEL_NAMES = {
    ("linear", False): "linear",
    ("linear", True): "logistic",
    ("mixed", False): "mixed",
    ("mixed", True): "mixed logistic",
}


@dataclass(frozen=True)
class Cohort:
    """Traits and covariates, with one row per genotyped sample and NaN for a missing value.

    Without genotypes, the rows are those of the first source of traits.

    Attributes:
        traits: One column per trait. A dropped sample has no value.
        kinds: By trait, `quantitative` or `binary`.
        covariates: One numeric column per covariate, or per level of one, named `name=level`.
        sample_counts: Rows of the table `sample_counts`.
        supplied_traits: The traits that come from `phenotypes`, rather than being derived.
        always_scanned_traits: Derived traits that every GWAS of the study includes.
        source_rows: By source name, each sample's row in that source, or -1.
        sex_covariates: Indicators of sex and cross direction, for tests on sex chromosomes. It
            has no column if the study has no sex chromosome, or all samples are alike.
        incomplete_traits: The rows of `traits` that are missing only because a covariate is.
        reference_levels: By categorical covariate, the level that has no column.
        recorded_sex: Each sample's sex, `male` or `female`, where an input states it.
        records: By trait with repeated records, the `row` in `traits`, `environment` and `value`.
    """

    traits: pd.DataFrame
    kinds: dict[str, str]
    covariates: pd.DataFrame
    sample_counts: pd.DataFrame
    supplied_traits: list[str]
    always_scanned_traits: list[str]
    source_rows: dict[str, IntArray]
    sex_covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    incomplete_traits: pd.DataFrame = field(default_factory=pd.DataFrame)
    reference_levels: dict[str, str] = field(default_factory=dict)
    recorded_sex: pd.Series = field(default_factory=pd.Series)
    records: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def unfiltered_traits(self) -> pd.DataFrame:
        """`traits`, with the values of the samples that lack a covariate."""
        if self.incomplete_traits.empty:
            return self.traits
        return self.traits.fillna(self.incomplete_traits)

    @property
    def covariate_names(self) -> list[str]:
        """The names that a section's `covariates` would list to select every covariate."""
        names = {column: column for column in self.covariates}
        for name in self.reference_levels:
            names |= dict.fromkeys(self._find_covariate_columns(name), name)
        return list(dict.fromkeys(names.values()))

    def has_variable(self, name: str) -> bool:
        """Return whether `name` is a covariate, a trait, or `sex` where that is recorded."""
        is_sex = name.casefold() == "sex" and bool(self.recorded_sex.notna().any())
        return is_sex or name in {*self.reference_levels, *self.covariates, *self.kinds}

    def get_records(self, trait: str) -> TraitRecords | None:
        """Return the repeated records of the samples that have `trait`, if there are any."""
        if trait not in self.records:
            return None
        records = self.records[trait]
        records = records[self.traits[trait].notna().to_numpy()[records["row"]]]
        return TraitRecords.from_frame(records, len(self.traits)) if len(records) else None

    def digest_records(self, trait: str) -> str:
        """Return a digest of `get_records(trait)`."""
        if not (records := self.get_records(trait)):
            return ""
        arrays = (records.samples, records.environments, records.values)
        return digest_values(*arrays, *records.environment_names)

    def get_levels(self, study_key: str, name: str) -> pd.Series:
        """Return `get_variable(study_key, name)` as a category, with numbers written as text."""
        values = self.get_variable(study_key, name)
        if pd.api.types.is_numeric_dtype(values):
            return values.map("{:.15g}".format, na_action="ignore").astype("str")
        return values

    def get_variable(self, study_key: str, name: str) -> pd.Series:
        """Return each sample's value of a covariate, a trait or `sex`: a number, or a level's name.

        Args:
            study_key: The key that names the variable, for error messages.
            name: The variable's name.

        Raises:
            InterlociError: If the study has no such variable.
        """
        if name in self.reference_levels:
            indicators = self.covariates[self._find_covariate_columns(name)]
            levels = pd.Series(self.reference_levels[name], indicators.index, "str")
            for column in indicators:
                levels[indicators[column] == 1] = column.removeprefix(f"{name}=")
            return levels.mask(indicators.isna().any(axis=1))
        if name in self.covariates:
            return self.covariates[name]
        if name in self.kinds:
            return self.unfiltered_traits[name]
        if self.has_variable(name):
            return self.recorded_sex
        hint = suggest_closest_name(name, [*self.covariate_names, *self.kinds])
        raise InterlociError(f"`{study_key}`: there is no covariate or trait `{name}`.{hint}")

    def select_covariates(self, section: str, requested: list[str] | None) -> "Cohort":
        """Return a copy with the covariates that a section chooses, in the samples that have them.

        Args:
            section: The study key, for error messages.
            requested: Its `covariates`, which can also name traits. The default is all covariates.
        """
        if requested is None:
            return self
        columns = [self.covariates[[]]]
        for name in dict.fromkeys(requested):
            values = self.get_variable(f"{section}.covariates", name)
            if name in self.reference_levels:
                columns.append(self.covariates[self._find_covariate_columns(name)])
            else:
                columns.append(encode_variable(name, values))
        covariates, traits = pd.concat(columns, axis=1), self.unfiltered_traits.copy()
        is_incomplete = covariates.isna().any(axis=1)
        incomplete_traits = traits[is_incomplete].copy()
        traits[is_incomplete] = np.nan
        levels = {name: level for name, level in self.reference_levels.items() if name in requested}
        return replace(
            self,
            traits=traits,
            covariates=covariates,
            incomplete_traits=incomplete_traits,
            reference_levels=levels,
        )

    def _find_covariate_columns(self, name: str) -> list[str]:
        return [column for column in self.covariates if column.startswith(f"{name}=")]

    def build_outcome(self, trait: str, sample_indices: list[int] | None = None) -> Outcome:
        """Return a trait with its covariate basis, among the samples that have both.

        Args:
            trait: The trait's name.
            sample_indices: Restricts it to these samples. The default is all of them.

        Raises:
            UntestableError: If no model can be fitted, as for a constant trait.
        """
        values = self.traits[[trait]]
        if sample_indices is not None:
            values = values.iloc[sample_indices].reindex(values.index)
        binary_columns = [0] if self.kinds[trait] == "binary" else []
        models = fit_nulls(values.to_numpy(), self.covariates.to_numpy(), binary=binary_columns)
        if not models.fitted:
            raise UntestableError(models.untestable_reasons[0])
        return models.fitted[0].outcome

    def build_scaled_outcome(
        self, trait: str, sample_indices: list[int] | None = None, *, transform: Transform = "auto"
    ) -> tuple[Outcome, Scale]:
        """Return `build_outcome(trait, sample_indices)` on its test scale, and that scale.

        If `transform` is `auto`, a skewed or heavy-tailed trait gets rescaled normal scores.
        """
        outcome = self.build_outcome(trait, sample_indices)
        if outcome.is_binary:
            return outcome, "log_odds"
        scaled = choose_trait_scale(outcome.values, outcome.basis, transform)
        return replace(outcome, values=scaled.values), scaled.scale

    def with_sex_covariates(self) -> "Cohort":
        """Return a copy with `sex_covariates` among the covariates, for analyses that include X."""
        if self.sex_covariates.empty:
            return self
        covariates = pd.concat([self.covariates, self.sex_covariates], axis=1)
        return replace(self, covariates=covariates, sex_covariates=pd.DataFrame())

    def select_traits(self, section: str, requested: list[str] | None) -> list[str]:
        """Return the traits that a section analyses.

        Args:
            section: The study key, for error messages.
            requested: Its `traits`. The default is the supplied traits, or else the derived ones.
        """
        for trait in requested or ():
            if trait not in self.kinds:
                hint = suggest_closest_name(trait, list(self.kinds))
                raise InterlociError(f"`{section}.traits`: there is no trait `{trait}`.{hint}")
        return list(dict.fromkeys(requested or self.supplied_traits or self.kinds))

    def select_quantitative_traits(
        self, section: str, requested: list[str] | None
    ) -> tuple[list[str], list[str]]:
        """Split the `requested` traits of `section` into the quantitative and the binary ones.

        Raises:
            InterlociError: If `requested` names a binary trait.
        """
        traits = self.select_traits(section, requested)
        binary_traits = [trait for trait in traits if self.kinds[trait] != "quantitative"]
        if requested and binary_traits:
            raise InterlociError(
                f"`{section}.traits`: `{binary_traits[0]}` is binary, and this model is for "
                "quantitative traits. To treat it as a number, list it under "
                "`phenotypes.quantitative`."
            )
        return [trait for trait in traits if trait not in binary_traits], binary_traits

    def with_pcs(
        self, context: AnalysisContext[Any], genotypes: FilteredGenotypes, count: int
    ) -> "Cohort":
        """Return a copy with principal components among the covariates.

        Args:
            context: A running analysis that has a `seed`. If it depends on `structure`, and that
                stored enough components, they are not computed again.
            genotypes: The study's genotypes.
            count: The number of components.
        """
        if not count:
            return self
        structure = context.upstream.load_optional(STRUCTURE_METADATA)
        if structure and (structure.pcs or 0) >= count:
            stored = context.upstream["structure"].read_table(Pcs, ["value"])
            pcs = stored["value"].to_numpy().reshape(-1, len(genotypes.sample_indices))[:count].T
        else:
            pca, _ = genotypes.compute_pcs(count, context.settings.seed, context.runner)
            pcs = pca.vectors
        names = [f"PC{index + 1}" for index in range(pcs.shape[1])]
        return self._with_covariates(names, genotypes.sample_indices, pcs)

    def with_variants(
        self, genotypes: FilteredGenotypes, study_key: str, variant_ids: list[str]
    ) -> "Cohort":
        """Return a copy with dosages among the covariates, with missing calls imputed by the mean.

        Args:
            genotypes: The study's genotypes.
            study_key: The key that names the variants, for error messages.
            variant_ids: The variants to condition on.
        """
        if not variant_ids:
            return self
        indices = genotypes.find_variant_indices(variant_ids)
        if indices.min() < 0:
            raise InterlociError(
                f"`{study_key}`: there is no variant `{variant_ids[indices.argmin()]}` among "
                "those that pass QC."
            )
        dosages = read_dosages(genotypes.source, indices, genotypes.sample_indices)
        columns = impute_mean_dosage(dosages).T
        return self._with_covariates(variant_ids, genotypes.sample_indices, columns)

    def describe_redundant_covariates(self, column_indices: tuple[int, ...]) -> str:
        """Return a note that names the covariates at `column_indices` as dropped.

        It omits a categorical covariate's levels, which are samples' values.
        """
        columns = (self.covariates.columns[index] for index in column_indices)
        names = ", ".join(dict.fromkeys(column.partition("=")[0] for column in columns))
        return f"Dropped {len(column_indices)} redundant covariate column(s), of: {names}."

    def _with_covariates(
        self, names: list[str], sample_indices: IntArray, columns: FloatArray
    ) -> "Cohort":
        added = pd.DataFrame(columns, sample_indices, names).reindex(self.covariates.index)
        return replace(self, covariates=pd.concat([self.covariates, added], axis=1))


def encode_variable(name: str, values: pd.Series) -> pd.DataFrame:
    """Return a variable as covariates: itself, or an indicator of each level after the first.

    Args:
        name: Its name, with which the columns' names start.
        values: From `Cohort.get_variable`.
    """
    if pd.api.types.is_numeric_dtype(values):
        return values.to_frame(name)
    indicators = pd.get_dummies(values, name, "=", drop_first=True, dtype=float)
    return indicators.mask(values.isna(), axis=0)


def require_quantitative_traits(
    context: AnalysisContext[Any], cohort: Cohort, section: str, requested: list[str] | None
) -> list[str]:
    """Return the quantitative traits that a section analyses, with a note for each binary one.

    Args:
        context: The running analysis.
        cohort: The study's traits.
        section: The study key, for error messages.
        requested: Its `traits`, if any.
    """
    traits, binary_traits = cohort.select_quantitative_traits(section, requested)
    if not traits:
        raise InterlociError(f"`{section}` needs a quantitative trait, and every trait is binary.")
    for trait in binary_traits:
        context.add_note(
            "Skipped: it is binary, and this model is for quantitative traits.", trait=trait
        )
    return traits
