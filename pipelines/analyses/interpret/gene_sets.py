"""Match the gene names of input files to an analysis's genes, and hold gene sets as a matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import IntArray
from compute.interpret.mapping import build_incidence_matrix
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.gene_tables import read_gene_set_libraries
from pipelines.readers.annotations.genes import find_gene_indices
from pipelines.readers.files import NamedFileSpec, format_examples
from warehouse.common.errors import InterlociError
from warehouse.schema.interpret import UnmatchedGenes

_MIN_MATCHED_FRACTION = 0.02  # below this, a file is of another organism or has other IDs


@dataclass(frozen=True)
class GeneSets:
    """Gene sets from one or more libraries.

    Attributes:
        rows: The `library`, `title` and `gene_set` of each set.
        members: The incidence matrix, shape (n_genes, n_sets).
    """

    rows: pd.DataFrame
    members: sparse.csr_array

    def select_libraries(self, libraries: list[str]) -> "GeneSets":
        """Return the sets whose library is in `libraries`."""
        indices = np.flatnonzero(self.rows["library"].isin(libraries))
        return GeneSets(self.rows.iloc[indices].reset_index(drop=True), self.members[:, indices])


@dataclass(frozen=True)
class GeneMatcher:
    """Matches gene IDs and symbols, and accumulates those that match nothing.

    Attributes:
        context: The running analysis.
        genes: The genes in use, with the columns `gene` and `symbol`.
        known_genes: Genes whose names are not reported as unmatched, even if not in use.
        unmatched: The rows so far of the table `unmatched_genes`.
    """

    context: AnalysisContext[Any]
    genes: pd.DataFrame
    known_genes: pd.DataFrame | None = None
    unmatched: list[pd.DataFrame] = field(default_factory=list)

    def match_names(self, source: str, names: pd.Series, *, is_optional: bool = False) -> IntArray:
        """Return each name's index in `genes`, or -1, and add a note on the unmatched names.

        Args:
            source: The name of the input, for messages.
            names: Gene IDs or symbols.
            is_optional: Whether to accept an input of which almost no name matches.

        Raises:
            InterlociError: If almost no name matches, unless `is_optional`.
        """
        codes, unique_names = pd.factorize(names)
        unique_names = pd.Series(unique_names, dtype="str")
        gene_indices = find_gene_indices(self.genes, unique_names)
        is_unmatched = gene_indices < 0
        if self.known_genes is not None:
            is_unmatched &= find_gene_indices(self.known_genes, unique_names) < 0
        unmatched_names = unique_names[is_unmatched]
        matched_count = len(unique_names) - len(unmatched_names)
        min_count = max(_MIN_MATCHED_FRACTION * min(len(unique_names), len(self.genes)), 1)
        if not is_optional and matched_count < min_count:
            raise InterlociError(
                f"{source}: only {matched_count:,} of its {len(unique_names):,} names are "
                f"known genes. Use IDs or symbols such as {format_examples(self.genes['gene'])}.",
                f"It has {format_examples(unmatched_names)}.",
            )
        if len(unmatched_names):
            self.context.add_note(
                f"{source}: {len(unmatched_names):,} of {len(unique_names):,} names match no "
                "gene. `unmatched_genes` lists them."
            )
            self.unmatched.append(pd.DataFrame({"source": source, "name": unmatched_names}))
        return gene_indices[codes]

    def read_gene_sets(
        self, specs: list[NamedFileSpec], *, source_suffix: str = "", is_optional: bool = False
    ) -> GeneSets:
        """Return the gene sets that contain any of `genes`.

        Args:
            specs: The library files.
            source_suffix: Follows each library's name in messages and in `unmatched_genes`.
            is_optional: Whether to accept a library of which almost no name matches.
        """
        rows = read_gene_set_libraries(specs, self.context.directory).assign(gene=-1)
        for library, library_rows in rows.groupby("library"):
            rows.loc[library_rows.index, "gene"] = self.match_names(
                library + source_suffix, library_rows["name"], is_optional=is_optional
            )
        rows = rows[rows["gene"] >= 0]
        set_indices, set_names = pd.factorize(rows["gene_set"])
        set_rows = rows[["library", "title", "gene_set"]].drop_duplicates("gene_set")
        members = build_incidence_matrix(
            rows["gene"].to_numpy(), set_indices, (len(self.genes), len(set_names))
        )
        return GeneSets(set_rows.reset_index(drop=True), members)

    def write_unmatched_genes(self) -> None:
        """Store the table `unmatched_genes`, if any name was unmatched."""
        if self.unmatched:
            rows = pd.concat(self.unmatched).drop_duplicates()
            self.context.writer.write_table(UnmatchedGenes, rows)
