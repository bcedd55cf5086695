"""Annotate candidate variants, and map them to genes by position, eQTL and chromatin contact."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.genome.intervals import GenomeAxis, find_interval_overlaps
from compute.interpret.mapping import REGIONS, GeneMap
from pipelines.analyses.inputs.gene_lookup import load_genes, load_uniquely_named_genes
from pipelines.analyses.inputs.genes import GENE_METADATA
from pipelines.analyses.interpret.eqtls import iter_eqtl_sources
from pipelines.analyses.interpret.gene_sets import GeneMatcher
from pipelines.analyses.interpret.settings import InterpretSettings
from pipelines.framework.builds import get_study_build
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.epigenome import (
    EpigenomeFile,
    map_loop_anchors,
    read_epigenome_tracks,
    read_loops,
)
from pipelines.readers.annotations.variant_tables import read_variant_scores
from pipelines.readers.files import require_unique_names
from pipelines.readers.variants import require_shared_chromosome
from warehouse.common.errors import InterlociError

MAX_ANNOTATIONS = 2000
# The major histocompatibility complex (MHC), relative to HLA-A: chromosome 6 from 25 to 34 Mb.
_MHC_BP_BEFORE, _MHC_BP_AFTER = 5_000_000, 4_000_000
_MIN_EQTL_GENES = 20  # an eQTL source with fewer is accepted even if none of them matches
_EVIDENCE_COLUMNS = ["place", "gene", "evidence", "source", "distance", "neglog10p"]


@dataclass(frozen=True)
class VariantAnnotator:
    """Looks up variants in a study's genes and annotation files.

    Attributes:
        context: The running analysis.
        axis: Converts chromosomes and positions to genome-wide positions.
        gene_map: The genome-wide positions of `genes`.
        matcher: Matches the gene names of input files to `genes`.
    """

    context: AnalysisContext[InterpretSettings]
    axis: GenomeAxis
    gene_map: GeneMap
    matcher: GeneMatcher

    @classmethod
    def from_chromosomes(
        cls, context: AnalysisContext[InterpretSettings], chromosomes: pd.Series
    ) -> "VariantAnnotator":
        """Use the genes on `chromosomes`: only the protein-coding ones, if there are any.

        Args:
            context: The running analysis, whose study must have `genes`.
            chromosomes: The chromosome of each tested variant.
        """
        genes = load_uniquely_named_genes(context)
        assert genes is not None
        genes = genes[genes["chrom"].isin(chromosomes)]
        if not genes["is_noncoding"].all():
            genes = genes[~genes["is_noncoding"]]
        if genes.empty:
            raise InterlociError("`genes` has no gene on the chromosomes that were tested.")
        axis = GenomeAxis.from_chromosomes(chromosomes)
        genome_order = np.argsort(axis(genes, "first_pos"), kind="stable")
        genes = genes.iloc[genome_order].reset_index(drop=True)
        is_reverse = (genes["strand"] == "-").to_numpy()
        genes["tss"] = np.where(is_reverse, genes["last_pos"], genes["first_pos"])
        gene_map = GeneMap(axis(genes, "first_pos"), axis(genes, "last_pos"), is_reverse)
        return cls(context, axis, gene_map, GeneMatcher(context, genes, load_genes(context)))

    @property
    def genes(self) -> pd.DataFrame:
        """The genes that can be mapped, in genome order."""
        return self.matcher.genes

    @property
    def build(self) -> str | None:
        """The genome build that the study states, or else that its variants or genes show."""
        outputs, stated_build = self.context.upstream, self.context.settings.build
        return stated_build or get_study_build(outputs) or outputs.load(GENE_METADATA).build

    def collapse_mhc(self, positions: IntArray) -> IntArray:
        """Return genome-wide `positions` with the human MHC as one position.

        Its functionally related genes are in linkage disequilibrium (LD) over several megabases.
        """
        for start in self.gene_map.first_positions[self.genes["symbol"] == "HLA-A"]:
            is_in_mhc = (positions > start - _MHC_BP_BEFORE) & (positions < start + _MHC_BP_AFTER)
            positions = np.where(is_in_mhc, start, positions)
        return positions

    def annotate_variants(self, variants: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each of `variants`, and a column for each annotation.

        A region or peak has a Boolean column. A signal or score has its value, or NaN.
        """
        context, settings = self.context, self.context.settings.interpret
        positions = self.axis(variants)
        regions = self.gene_map.classify_regions(positions)
        columns = [(name, regions == name) for name in REGIONS]
        for spec in settings.annotations:
            columns += self._iter_track_columns(spec, positions)
            if len(columns) > MAX_ANNOTATIONS:
                raise InterlociError(
                    f"`interpret.annotations` has more than the limit of {MAX_ANNOTATIONS:,} "
                    "tracks."
                )
        for score in settings.scores:
            values = read_variant_scores(score, context.directory, self.build, variants)
            name = score.get_name(context.directory)
            context.add_note(
                f"{name}: has {np.isfinite(values).mean():.0%} of the candidate and control "
                "variants."
            )
            columns.append((name, values))
        require_unique_names("annotations", (name for name, _ in columns))
        return pd.DataFrame(dict(columns))

    def map_to_genes(self, variants: pd.DataFrame) -> pd.DataFrame:
        """Return one row for each piece of evidence that links one of `variants` to a gene.

        The columns are `place` (the variant's index), `gene` (an index into `genes`), `evidence`,
        `source`, and a `distance` or `neglog10p` where the evidence has one.
        """
        directory, settings = self.context.directory, self.context.settings.interpret
        positions = self.axis(variants)
        nearby = self.gene_map.find_nearby_genes(positions, int(1000 * settings.distance_kb))
        links = [nearby.assign(evidence="position", source="")]
        for source, eqtls in iter_eqtl_sources(self.context, variants, self.build):
            links.append(self._match_eqtls(source, eqtls))
        for spec in settings.loops:
            loops = read_loops(spec, directory, self.build)
            self._require_shared_chromosome(spec.file, loops)
            contacts = self.gene_map.find_contacted_genes(
                positions, map_loop_anchors(self.axis, loops)
            )
            links.append(contacts.assign(evidence="contact", source=spec.get_name(directory)))
        rows = pd.concat(links).reindex(columns=_EVIDENCE_COLUMNS)
        return rows.astype({"place": int, "gene": int})

    def _require_shared_chromosome(self, label: str, rows: pd.DataFrame) -> None:
        require_shared_chromosome(label, rows["chrom"].unique(), "the results", self.axis.chroms)

    def _iter_track_columns(
        self, spec: EpigenomeFile, positions: IntArray
    ) -> Iterator[tuple[str, np.ndarray]]:
        tracks = read_epigenome_tracks(spec, self.context.directory, self.build)
        if tracks.kind == "loops":
            raise spec.resolve_file(self.context.directory).make_error(
                "it holds loops. Give it as `interpret.loops`."
            )
        chromosomes = [rows[["chrom"]].drop_duplicates() for rows in tracks.features.values()]
        self._require_shared_chromosome(spec.file, pd.concat(chromosomes))
        for name, intervals in tracks.features.items():
            interval_indices, variant_indices = find_interval_overlaps(
                self.axis(intervals, "first_pos"), self.axis(intervals, "last_pos"), positions
            )
            signals = np.sinh(intervals["value"].to_numpy()[interval_indices])
            values = np.full(len(positions), np.nan)
            np.fmax.at(values, variant_indices, signals)
            yield name, values if tracks.kind == "signal" else ~np.isnan(values)

    def _match_eqtls(self, source: str, eqtls: pd.DataFrame) -> pd.DataFrame:
        if eqtls.empty:
            self.context.add_note(f"{source}: it has none of the candidate variants.")
        elif eqtls["neglog10p"].isna().all():
            self.context.add_note(f"{source}: it has no column `p`, so every pair counts.")
        is_below_threshold = eqtls["neglog10p"] < -np.log10(self.context.settings.interpret.eqtl_p)
        eqtls = eqtls[~is_below_threshold]  # keeps the pairs without a p-value
        gene_indices = self.matcher.match_names(
            source, eqtls["gene"], is_optional=eqtls["gene"].nunique() < _MIN_EQTL_GENES
        )
        rows = eqtls.assign(
            place=eqtls["number"], gene=gene_indices, evidence="eqtl", source=source
        )
        return rows[gene_indices >= 0]
