"""Gene annotation."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import CHROM


class Genes(ResultTable, table=True):
    """The genes in the study's `genes` file, on the study's genome build."""

    gene: str = key("Stable gene ID without its version, or the gene name if there is no ID.")
    chrom: str = key(CHROM)
    first_pos: int = key("Position of the gene's first base (1-based).")
    last_pos: int = column("Position of the gene's last base.")
    symbol: str | None = column("Gene symbol.")
    strand: str | None = column("`+` or `-`.")
    biotype: str | None = column("Gene biotype, such as `protein_coding`.")
