"""Select the probably causal variants (eeSNPs) and matched controls, as rows of `eqtls`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.qc import compute_maf
from compute.stats.matching import find_matched_controls
from warehouse.schema.eqtel import Eqtls
from warehouse.storage.outputs import OutputReader

CONTROL_POOL_SIZE = 300_000  # the approximate maximum number of gene-variant pairs
_PAIR_COLUMNS = ["gene", "variant"]


def query_eqtls(reader: OutputReader, query: str, **tables: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a query on the table `eqtls`, sorted by gene and variant.

    Args:
        reader: The output of an `eqtl` analysis.
        query: SQL without `ORDER BY`, in which the view `part` is the table.
        **tables: Further data frames for the query, by name.
    """
    with reader.query_table(Eqtls, **tables) as connection:
        return connection.sql(f"{query} ORDER BY gene, variant").to_arrow_table().to_pandas()


@dataclass(frozen=True)
class EqtlPairSelector:
    """Selects gene-variant pairs of one study.

    Attributes:
        reader: The output of its `eqtl` analysis.
        genes: Its rows of `eqtl_genes`.
        fine_mapped_pairs: Its rows of `eesnps`, none of which can be a control.
    """

    reader: OutputReader
    genes: pd.DataFrame
    fine_mapped_pairs: pd.DataFrame

    @cached_property
    def eesnps(self) -> pd.DataFrame:
        """The tests of the eeSNPs."""
        return self.read_pairs(self.fine_mapped_pairs[self.fine_mapped_pairs["is_eesnp"]])

    @cached_property
    def control_pool(self) -> pd.DataFrame:
        """A deterministic sample of the eGenes' variants that are unlikely to be causal."""
        pair_count = int(self.genes["n_variants"][self.genes["is_egene"]].sum())
        stride = 1 + pair_count // CONTROL_POOL_SIZE
        return self._read_controls(
            f"WHERE beta IS NOT NULL AND (pos + distance * 31) % {stride} = 0"
        )

    def read_pairs(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Return the tests of `pairs`, which has columns `gene` and `variant`."""
        query = "FROM part SEMI JOIN requested USING (gene, variant)"
        return query_eqtls(self.reader, query, requested=pairs[_PAIR_COLUMNS])

    def read_controls_at(self, sites: pd.DataFrame) -> pd.DataFrame:
        """Return every control at `sites`, joined to its columns by `chrom` and `pos`."""
        clauses = "JOIN sites USING (chrom, pos) WHERE beta IS NOT NULL"
        return self._read_controls(clauses, sites=sites)

    def _read_controls(self, clauses: str, **tables: pd.DataFrame) -> pd.DataFrame:
        query = f"""
            FROM part SEMI JOIN egenes USING (gene) ANTI JOIN fine_mapped USING (gene, variant)
            {clauses}
        """
        egenes = self.genes.loc[self.genes["is_egene"], ["gene"]]
        fine_mapped = self.fine_mapped_pairs[_PAIR_COLUMNS]
        return query_eqtls(self.reader, query, egenes=egenes, fine_mapped=fine_mapped, **tables)


def match_controls(targets: pd.DataFrame, pool: pd.DataFrame) -> tuple[pd.DataFrame, IntArray]:
    """Match controls on distance to the gene, minor allele frequency and any read `depth`.

    Args:
        targets: The rows of `eqtls` to find controls for.
        pool: The rows to choose the controls from.

    Returns:
        The targets followed by the distinct controls, and indices into those rows of shape
        (n_targets, 1 + n_controls), in which the first column is the target.
    """
    matches = find_matched_controls(_compute_covariates(targets), _compute_covariates(pool))
    pool_indices, control_indices = np.unique(matches, return_inverse=True)
    rows = pd.concat([targets, pool.iloc[pool_indices]], ignore_index=True)
    control_rows = len(targets) + control_indices.reshape(len(targets), -1)
    return rows, np.column_stack([np.arange(len(targets)), control_rows])


def _compute_covariates(rows: pd.DataFrame) -> FloatArray:
    columns = [np.log(1000 + rows["distance"].abs()), compute_maf(rows["eaf"].to_numpy())]
    if "depth" in rows:
        columns.append(np.log(rows["depth"]))
    return np.column_stack(columns)
