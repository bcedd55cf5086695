"""Credible sets from other programs, as a table with one row per variant."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.readers.annotations.intervals import AnnotationFile
from pipelines.readers.annotations.variant_tables import iter_variant_matches
from pipelines.readers.tables.opening import open_table

_PIP_NAMES = ("pip", "prob", "variable_prob", "posterior_probability", "susie_pip", "pp")
_SET_NAMES = ("credible_set", "cs", "cs_id", "cs_index", "set")
_REGION_NAMES = ("region", "locus", "lead_variant")
_TRAIT_NAMES = ("trait", "phenotype", "molecular_trait_id")
_NO_SET_PATTERN = r"(?i)(-1|0)([.,]0+)?|na|nan|none|null|\.|"
_MAX_GAP_BP = 1_000_000  # variants with one label are in different sets if a wider gap parts them


class CredibleSetFile(AnnotationFile):
    """Another program's fine-mapping of the study's `trait`."""

    trait: str


def read_credible_set_rows(spec: CredibleSetFile, study_directory: Path) -> pd.DataFrame:
    """Return each row's `pip`, and the `label` of any set that holds it, indexed by line number.

    Args:
        spec: The file. If its `trait` column has several values, only `spec.trait` is read.
        study_directory: The directory that a relative path starts from.

    Raises:
        InterlociError: If a column is missing, a PIP is not a probability, or the trait is absent.
    """
    table = open_table(spec.resolve_file(study_directory))
    pip_column, set_column = table.require_column(*_PIP_NAMES), table.require_column(*_SET_NAMES)
    rows = table.read_all_rows().drop_total_rows(0)
    if (trait_column := table.find_column(_TRAIT_NAMES)) is not None:
        traits = rows.get_series(trait_column).str.lower()
        if traits.nunique() > 1:
            rows = rows.filter_rows((traits == spec.trait.lower()).to_numpy(bool))
            if not len(rows):
                raise table.file.make_error(f"it has several traits, but not `{spec.trait}`.")
    pips = rows.get_numbers(pip_column)
    rows.raise_for_rows(~((pips >= 0) & (pips <= 1)), pip_column, "should be between 0 and 1.")
    labels = rows.get_series(set_column).fillna("").str.lower()
    labels = labels.mask(labels.str.fullmatch(_NO_SET_PATTERN))
    if (region_column := table.find_column(_REGION_NAMES)) is not None:
        labels = labels + " " + rows.get_series(region_column).fillna("").str.lower()
    return pd.DataFrame({"pip": pips, "label": labels}).set_axis(rows.line_numbers)


def read_credible_sets(
    spec: CredibleSetFile, study_directory: Path, build: str | None, variants: pd.DataFrame
) -> pd.DataFrame:
    """Read a file of credible sets, and find its variants.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.
        variants: The variants to look for. A row that matches several gets the first.

    Returns:
        Each row's `pip`; its `variant`, if it is in `variants`; and its `credible_set`, if any, as
        a number that is unique in the file even where each locus numbers its sets from 1.
    """
    rows = read_credible_set_rows(spec, study_directory)
    table = open_table(spec.resolve_file(study_directory))
    matches = pd.concat(
        pairs.assign(line=batch.line_numbers[pairs["row"]])
        for batch, pairs in iter_variant_matches(table, spec, build, variants, None)
    )
    numbers = matches.groupby("line")["number"].min()
    rows = rows.join(variants[["variant", "chrom", "pos"]].iloc[numbers].set_axis(numbers.index))
    rows = rows.sort_values(["label", "chrom", "pos"])
    is_placed = rows["pos"].notna()
    starts_set = rows["label"] != rows["label"].shift()
    starts_set |= is_placed & (rows["chrom"] != rows["chrom"].shift())
    starts_set |= rows["pos"].diff() > _MAX_GAP_BP
    set_numbers = np.where(rows["label"].isna(), np.nan, starts_set.cumsum())
    return rows.assign(credible_set=set_numbers)[["variant", "pip", "credible_set"]]
