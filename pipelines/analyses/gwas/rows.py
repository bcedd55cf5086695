"""Conversion of a scan's results to table rows, and the tables of non-additive tests."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from compute.core.arrays import IntArray
from compute.gwas import scan_codings
from compute.gwas.traits import TraitScanModels
from compute.stats.pvalues import GENOME_WIDE_P
from compute.stats.scales import RANK_SCALES
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.framework.context import AnalysisContext
from warehouse.schema.associations import CodingAssociations, CodingHits


def label_rows(
    blocks: Iterable[pd.DataFrame],
    genotypes: FilteredGenotypes,
    traits: list[str],
    optional_columns: tuple[str, ...] = (),
) -> Iterator[pa.Table]:
    """Replace the variant and trait indices of a scan's results by descriptions and names.

    Args:
        blocks: The scan's frames.
        genotypes: The scanned genotypes.
        traits: The trait names, by index.
        optional_columns: Columns to fill with NULL where a frame lacks them.
    """
    variants, trait_names = (
        genotypes.variant_table.drop_columns("eaf"),
        pa.array(traits).dictionary_encode(),
    )
    for block in blocks:
        rows = _take_variants(variants, block.pop("variant").to_numpy())
        rows = rows.append_column("trait", trait_names.take(block.pop("trait").to_numpy()))
        for column, values in block.items():
            rows = rows.append_column(column, pa.array(values))
        for column in optional_columns:
            if column not in block:
                rows = rows.append_column(column, pa.nulls(len(rows)))
        yield rows


def _take_variants(variants: pa.Table, indices: IntArray) -> pa.Table:
    """Return rows of `variants`, encoding repetitive text once instead of once per trait."""
    first = indices.min(initial=len(variants))
    chunk = variants.slice(first, max(indices.max(initial=0) + 1 - first, 0))
    for name in ("chrom", "effect_allele", "other_allele"):
        encoded = chunk[name].dictionary_encode()
        chunk = chunk.set_column(chunk.column_names.index(name), name, encoded)
    return chunk.take(indices - first)


def write_coding_associations(
    context: AnalysisContext[Any],
    genotypes: FilteredGenotypes,
    models: TraitScanModels,
    traits: list[str],
) -> None:
    """Run and store the non-additive tests that `gwas.tests` lists, if any.

    Args:
        context: The running `gwas` analysis.
        genotypes: The study's genotypes.
        models: The traits' null models.
        traits: The trait names, by index.
    """
    section = context.settings.gwas
    codings = [test for test in dict.fromkeys(section.tests) if test != "additive"]
    if not codings:
        return
    if genotypes.source.ploidy == 1:
        context.add_note("`gwas.tests`: the samples are haploid, so only the additive test runs.")
        return
    blocks = scan_codings(
        genotypes.source,
        models,
        genotypes.loco_groups,
        genotypes.is_autosomal,
        codings,
        min_maf=section.min_maf,
        runner=context.runner,
    )
    ranked_indices = [
        index for index, scale in models.autosomal.scales.items() if scale in RANK_SCALES
    ]
    # Disclosure control reads `is_ranked`.
    blocks = (block.assign(is_ranked=block["trait"].isin(ranked_indices)) for block in blocks)
    rows = label_rows(blocks, genotypes, traits)
    context.writer.write_table(CodingAssociations, rows, keys_are_unique=True)
    max_threshold = -np.log10(GENOME_WIDE_P / len(codings))
    with context.writer.query_table(CodingAssociations) as connection:
        hits = connection.sql(f"""
            WITH maxima AS (
                SELECT trait, test, chrom, max(neglog10p) AS neglog10p,
                       sum(count(*)) OVER (PARTITION BY trait) AS test_count
                FROM part GROUP BY trait, test, chrom
            )
            SELECT part.*,
                   neglog10p >= least(log10(20 * test_count), {max_threshold}) AS significant
            FROM part JOIN maxima USING (trait, test, chrom, neglog10p)
            QUALIFY row_number() OVER (PARTITION BY trait, test, chrom ORDER BY pos, variant) = 1
            ORDER BY trait, neglog10p DESC, test, variant
        """).df()
    context.writer.write_table(CodingHits, hits, keys_are_unique=True)
