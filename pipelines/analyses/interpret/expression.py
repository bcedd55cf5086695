"""Read the expression matrices of one or two conditions, and select the genes of their networks."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.analyses.interpret.settings import CoexpressionSection
from pipelines.readers.annotations.gene_tables import read_gene_matrix, read_sample_conditions
from warehouse.common.errors import InterlociError

MIN_SAMPLES = 12
MIN_GENES = 20


def read_expression_by_condition(
    settings: CoexpressionSection, directory: Path
) -> tuple[dict[str, pd.DataFrame], str]:
    """Read the expression of the genes that vary in every condition.

    A gene with several rows keeps its most variable one.

    Args:
        settings: Names the files, and limits the number of genes.
        directory: The study file's directory, which relative paths start from.

    Returns:
        Each condition's matrix, shape (n_genes, n_samples), and a note on their sizes.
    """
    matrices = _read_matrices(settings, directory)
    original_names = next(iter(matrices.values())).index
    keyed_matrices, variances = {}, []
    for condition, values in matrices.items():
        if values.shape[1] < MIN_SAMPLES:
            raise InterlociError(
                f"`{condition}` has {values.shape[1]} samples, and a network needs {MIN_SAMPLES}."
            )
        names = values.index.str.upper()
        occurrences = values.groupby(names).cumcount().to_numpy()
        keyed = keyed_matrices[condition] = values.set_axis([names, occurrences])
        is_usable = (keyed.notna().mean(axis=1) >= 0.5) & (keyed.max(axis=1) > keyed.min(axis=1))
        variances.append(keyed.var(axis=1).where(is_usable))

    row_keys = variances[0].index
    total_variances = (variances[0] + variances[-1].reindex(row_keys)).dropna()
    ranked = total_variances.sort_values(ascending=False, kind="stable")
    gene_rows = ranked.groupby(level=0).head(1).index
    named_genes = [gene.upper() for pair in settings.pairs for gene in pair]
    is_named = gene_rows.get_level_values(0).isin(named_genes)
    is_kept = row_keys.isin(gene_rows[is_named | (np.arange(len(gene_rows)) < settings.max_genes)])
    if is_kept.sum() < MIN_GENES:
        raise InterlociError(
            f"Only {is_kept.sum()} genes vary in every condition, and a network needs "
            f"{MIN_GENES}. Check that the files use the same gene names."
        )
    selected = {
        condition: values.loc[row_keys[is_kept]].set_axis(original_names[is_kept])
        for condition, values in keyed_matrices.items()
    }
    sizes = " and ".join(f"{rows.shape[1]:,} samples of {name}" for name, rows in selected.items())
    note = (
        f"The networks have {sizes}, and {is_kept.sum():,} of {len(is_kept):,} rows. Repeated, "
        "constant and mostly missing genes are left out, as are any beyond `max_genes`."
    )
    return selected, note


def _read_matrices(settings: CoexpressionSection, directory: Path) -> dict[str, pd.DataFrame]:
    matrices = {
        spec.get_name(directory): read_gene_matrix(spec, directory) for spec in settings.expression
    }
    if len(matrices) < len(settings.expression):
        raise InterlociError(
            "The two files of `expression` have the same name. Give each a `name`."
        )
    if not settings.conditions:
        return matrices
    [values] = matrices.values()
    file = settings.conditions.resolve_file(directory)
    conditions = read_sample_conditions(file, values.columns)
    if conditions.nunique() != 2:
        raise file.make_error(f"it has {conditions.nunique()} conditions, and must have two.")
    return {
        condition: values.loc[:, (conditions == condition).to_numpy()]
        for condition in conditions.dropna().unique()
    }
