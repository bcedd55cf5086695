"""Find a study's genes by name or by position, for analyses that depend on `genes`."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from compute.core.digests import digest_values
from compute.genome.chromosomes import rank_chromosomes
from compute.genome.intervals import find_nearest_features
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.genes import find_gene_indices
from warehouse.schema.genes import Genes


def load_genes(context: AnalysisContext[Any]) -> pd.DataFrame | None:
    """Return the study's rows of the table `genes`, or None if it has no annotation."""
    reader = context.upstream.get("genes")
    return reader.read_dataframe(Genes) if reader else None


def digest_genes(context: AnalysisContext[Any]) -> str:
    """Return a digest of the study's genes, which a rerun of `genes` alone does not change."""
    genes = load_genes(context)
    hashes = None if genes is None else hash_pandas_object(genes.drop(columns="run_id")).to_numpy()
    return digest_values(hashes)


def look_up_genes(genes: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """Return the gene for each name, indexed by the name in upper case; NaN where none matches.

    Args:
        genes: Rows of the table `genes`. Of a gene on several chromosomes, the first is used.
        names: Gene IDs, or symbols that only one gene has, in any letter case.
    """
    in_genome_order = genes.iloc[np.argsort(rank_chromosomes(genes["chrom"]), kind="stable")]
    unique_genes = in_genome_order.drop_duplicates("gene")
    gene_indices = find_gene_indices(unique_genes, names, unique=True)
    return unique_genes.reset_index(drop=True).reindex(gene_indices).set_axis(names.str.upper())


def find_nearest_genes(context: AnalysisContext[Any], variants: pd.DataFrame) -> pd.DataFrame:
    """Return the `name` of each variant's nearest gene, and the `gap` to it in base pairs.

    Only protein-coding genes count, if any are marked so. Without genes, both columns are None.

    Args:
        context: The running analysis.
        variants: Has columns `chrom` and `pos`. The result has the same index.
    """
    genes = load_genes(context)
    if genes is None:
        return pd.DataFrame({"name": None, "gap": None}, variants.index)
    is_coding = genes["biotype"] == "protein_coding"
    if is_coding.any():
        genes = genes[is_coding]
    points = variants.assign(first_pos=variants["pos"], last_pos=variants["pos"])
    return find_nearest_features(points, genes.assign(name=genes["symbol"].fillna(genes["gene"])))


def load_uniquely_named_genes(context: AnalysisContext[Any]) -> pd.DataFrame | None:
    """Return the study's genes with a unique `name`, or None if it has no annotation.

    The name is the symbol, followed by `@chrom:start` if another gene shares it. Protein-coding
    genes come first, and shorter before longer. Others are kept only with a symbol, as in RefSeq.
    """
    genes = load_genes(context)
    if genes is None:
        return None
    genes = genes.assign(
        is_noncoding=genes["biotype"] != "protein_coding",
        size=genes["last_pos"] - genes["first_pos"],
    )
    if not genes["is_noncoding"].all():
        has_symbol = genes["symbol"].fillna(genes["gene"]) != genes["gene"]
        genes = genes[~genes["is_noncoding"] | has_symbol]
    genes = genes.sort_values(["is_noncoding", "size"], ignore_index=True)
    names = genes["symbol"].fillna(genes["gene"])
    qualified_names = names + "@" + genes["chrom"] + ":" + genes["first_pos"].astype(str)
    return genes.assign(name=names.mask(names.duplicated(keep=False), qualified_names))
