"""The `qtl_loci` analysis: publish each significant QTL as a locus, like those of a GWAS.

It is apart from `qtl` so that a change to the genes or to the GWAS repeats no permutations.
"""

import numpy as np
import pandas as pd

from compute.stats.pvalues import chi2_to_neglog10p
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.inputs.gene_lookup import find_nearest_genes
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import LEAD_VARIANTS
from pipelines.framework.nullable_rows import build_nullable_rows
from pipelines.framework.outputs import Provider
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.loci import Loci, LocusPoints
from warehouse.schema.qtl import QtlChromosomes, QtlLod, QtlPeaks, QtlScans
from warehouse.storage.outputs import OutputReader

_MAX_LOCUS_POINTS = 2000


def run_qtl_loci(context: AnalysisContext[ConfigModel]) -> None:
    """Publish the significant peaks whose intervals overlap no locus of the trait's GWAS."""
    reader, genotypes = context.upstream["qtl"], context.upstream.load(FILTERED_GENOTYPES)
    peaks = reader.read_dataframe(QtlPeaks).query("significant").sort_values("lod", ascending=False)
    peaks = peaks.merge(reader.read_dataframe(QtlChromosomes, ["trait", "chrom", "df"]))
    peaks = peaks.merge(reader.read_dataframe(QtlScans, ["trait", "threshold"]))
    curves = reader.read_dataframe(QtlLod).dropna(subset="marker").groupby(["trait", "chrom"])
    variants = genotypes.variant_frame.set_index("variant")
    existing = context.upstream["loci"].read_dataframe(Loci) if "loci" in context.upstream else None

    loci, points = [], []
    for peak in peaks.drop_duplicates(["trait", "marker"]).itertuples():
        markers = pd.DataFrame({"marker": [peak.marker], "position_cm": peak.position_cm})
        markers = markers.assign(lod=peak.lod)
        if (peak.trait, peak.chrom) in curves.groups:
            markers = pd.concat([curves.get_group((peak.trait, peak.chrom)), markers])
        markers = markers.drop_duplicates("marker").rename(columns={"marker": "variant"})
        markers["pos"] = markers["variant"].map(variants["pos"])
        markers["neglog10p"] = _convert_to_neglog10p(markers["lod"], peak.df)
        is_inside = markers["position_cm"].between(peak.ci_low_cm, peak.ci_high_cm)
        inside = markers[is_inside | (markers["variant"] == peak.marker)]
        locus = {
            **variants.loc[peak.marker],
            "trait": peak.trait,
            "lead_variant": peak.marker,
            "first_pos": inside["pos"].min(),
            "last_pos": inside["pos"].max(),
            "neglog10p": float(_convert_to_neglog10p(peak.lod, peak.df)),
            "n_significant": np.sum(inside["lod"] > peak.threshold),
            "n_clumps": 1,
        }
        if existing is None or not _overlaps_any(locus, existing):
            loci.append(locus)
            points.append(
                _build_locus_points(genotypes, markers, peak.marker).assign(trait=peak.trait)
            )
    if loci:
        rows = build_nullable_rows(Loci, loci).infer_objects()
        genes = find_nearest_genes(context, rows)
        rows = rows.assign(nearest_gene=genes["name"], gene_distance=genes["gap"])
        context.writer.write_table(Loci, rows)
        context.writer.write_table(LocusPoints, points)


def _convert_to_neglog10p(lod: pd.Series | float, df: int) -> np.ndarray:
    return chi2_to_neglog10p(2 * np.log(10) * np.maximum(lod, 0), df)


def _overlaps_any(locus: dict[str, object], others: pd.DataFrame) -> bool:
    is_comparable = (others["trait"] == locus["trait"]) & (others["chrom"] == locus["chrom"])
    overlaps = (others["first_pos"] <= locus["last_pos"]) & (
        others["last_pos"] >= locus["first_pos"]
    )
    return bool((is_comparable & overlaps).any())


def _build_locus_points(
    genotypes: FilteredGenotypes, markers: pd.DataFrame, lead_variant: str
) -> pd.DataFrame:
    """Return the `markers` that are nearest to `lead_variant`, with their r² with it."""
    lead_position = markers.loc[markers["variant"] == lead_variant, "position_cm"].iloc[0]
    distances = (markers["position_cm"] - lead_position).abs().to_numpy()
    points = markers.iloc[np.argsort(distances, kind="stable")[:_MAX_LOCUS_POINTS]]
    indices = genotypes.find_variant_indices([lead_variant, *points["variant"]])
    rows = np.arange(1, len(indices))
    r2 = genotypes.ld_reference.load_panel(indices).compute_r2(rows, np.zeros_like(rows))
    return points.assign(lead_variant=lead_variant, r2=r2)


def _read_lead_variants(reader: OutputReader) -> pd.DataFrame:
    loci = reader.read_dataframe(Loci).sort_values("neglog10p", ascending=False)
    return loci.assign(analysis="qtl", variant=loci["lead_variant"])[
        ["trait", "analysis", "variant"]
    ]


ANALYSIS = Analysis(
    name="qtl_loci",
    description="One row of `loci` per significant QTL that is not also a locus of the GWAS.",
    order=195,
    settings=ConfigModel,
    trigger_keys=("qtl",),
    requires=("genotypes", "qc", "qtl"),
    optional_inputs=("loci", "genes"),
    provides=(Provider(LEAD_VARIANTS, _read_lead_variants),),
    run=run_qtl_loci,
)
