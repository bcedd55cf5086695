"""Read expression, the study's and the section's covariates, and each gene's position."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.stats.covariates import MIN_DF
from pipelines.analyses.eqtel.settings import EqtlSettings
from pipelines.analyses.inputs.gene_lookup import look_up_genes
from pipelines.readers.annotations.expression import read_expression, read_expression_covariates
from pipelines.readers.files import ReadBudget, format_examples
from pipelines.readers.samples.measurements import read_covariates
from warehouse.common.errors import InterlociError

_MIN_LOCATED_FRACTION = 0.5  # of the expression file's genes
_ANNOTATION_COLUMNS = ["chrom", "first_pos", "last_pos", "strand", "symbol"]


@dataclass(frozen=True)
class ExpressionInputs:
    """Expression and covariates of the samples that have both, and genotypes.

    Attributes:
        genes: One row per gene, with its position if the file gives one.
        sample_indices: Indices among the genotyped samples.
        values: Expression as given, shape (n_genes, n_samples).
        covariates: Shape (n_samples, n_covariates).
        build: The build that the expression file shows, if any.
    """

    genes: pd.DataFrame
    sample_indices: IntArray
    values: np.ndarray
    covariates: FloatArray
    build: str | None


def read_expression_inputs(
    settings: EqtlSettings,
    directory: Path,
    genotyped_samples: pd.DataFrame,
    is_usable: BoolArray,
    log_message: Callable[[str], None],
    budget: ReadBudget | None = None,
) -> ExpressionInputs:
    """Read expression and covariates, and align them with the genotyped samples.

    Args:
        settings: Names the files.
        directory: The study file's directory.
        genotyped_samples: The IDs of every genotyped sample.
        is_usable: Which of them can be analysed.
        log_message: Receives a description of each file.
        budget: Limits how much of the expression file is read. The default is all of it.

    Raises:
        InterlociError: If too few samples are in every input.
    """
    section = settings.eqtel
    expression = read_expression(
        section.expression, directory, settings.build, genotyped_samples, budget
    )
    log_message(expression.description + (budget.partial_read_note if budget else ""))
    tables = []
    if settings.covariates:
        tables.append(read_covariates(settings.covariates, directory))
    if section.covariates:
        tables.append(read_expression_covariates(section.covariates, directory, genotyped_samples))
    covariates = np.empty((len(genotyped_samples), 0))
    for table in tables:
        rows = table.match_rows(genotyped_samples, "genotypes")[0]
        columns = pd.DataFrame(table.values, table.samples.index).reindex(rows).to_numpy()
        covariates = np.hstack([covariates, columns])
        is_usable = is_usable & (rows >= 0) & ~np.isnan(columns).any(axis=1)
        log_message(f"{table.label}: {len(table.kinds)} covariates.")
    sample_indices = np.flatnonzero(is_usable & (expression.sample_columns >= 0))
    min_sample_count = covariates.shape[1] + 3 * MIN_DF
    if len(sample_indices) < min_sample_count:
        raise InterlociError(
            f"Only {len(sample_indices):,} samples have genotypes, expression and every covariate, "
            f"and `eqtel` requires {min_sample_count}. Check the sample IDs, or use fewer "
            "covariates."
        )
    values = expression.values[:, expression.sample_columns[sample_indices]]
    return ExpressionInputs(
        expression.genes, sample_indices, values, covariates[sample_indices], expression.build
    )


def locate_genes(genes: pd.DataFrame, annotation: pd.DataFrame | None, label: str) -> pd.DataFrame:
    """Return each `gene` with its `chrom`, transcription start site (`tss`), `strand` and `symbol`.

    Args:
        genes: The expression file's genes. Their positions take precedence over `annotation`.
        annotation: The study's rows of the table `genes`, if any.
        label: The expression file's name, for error messages.

    Raises:
        InterlociError: If fewer than half of the genes have a position.
    """
    if annotation is not None:
        annotated = look_up_genes(annotation, genes["gene"])[_ANNOTATION_COLUMNS]
        annotated = annotated.set_axis(genes.index)
    elif "chrom" in genes:
        annotated = pd.DataFrame(index=genes.index, columns=_ANNOTATION_COLUMNS)
    else:
        raise InterlociError(f"{label}: it has no positions, so add `genes` to the study.")
    positions = genes if "chrom" in genes else annotated
    strand = genes["strand"].astype("str").fillna(annotated["strand"].astype("str"))
    tss = positions["first_pos"].mask(strand == "-", positions["last_pos"])
    if tss.notna().mean() < _MIN_LOCATED_FRACTION:
        raise InterlociError(
            f"{label}: only {tss.count():,} of its {len(genes):,} genes are among the study's "
            "`genes`.",
            f"Not found: {format_examples(genes['gene'][tss.isna()])}.",
        )
    return genes[["gene"]].assign(
        chrom=positions["chrom"], tss=tss, strand=strand, symbol=annotated["symbol"]
    )
