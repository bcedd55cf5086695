"""The `eqtel_validation` analysis: compare the eeSNPs with matched controls in independent data.

An eeSNP is a variant that eQTeL identifies as a causal regulator of a gene's expression.

Reference: Das et al., Nature Communications 6:8555, 2015.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.eqtel.annotation import NEAR_WINDOW_BP
from compute.eqtel.validation import SIGNIFICANCE_LEVEL, compare_with_controls, compute_subset_r2
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.cohort.identity import SharedVariants
from pipelines.analyses.eqtel.analysis import EQTEL_METADATA
from pipelines.analyses.eqtel.cis_data import CisData, load_cis_data
from pipelines.analyses.eqtel.controls import EqtlPairSelector, match_controls, query_eqtls
from pipelines.analyses.eqtel.features import build_loops, build_track, read_annotations
from pipelines.analyses.eqtel.motifs import compare_motif_disruption
from pipelines.analyses.eqtel.prediction import (
    match_tested_variants,
    predict_expression,
    summarize_predictions,
)
from pipelines.analyses.eqtel.settings import EqtelValidationSettings
from pipelines.framework.analysis import Analysis, CrossStudyDependency
from pipelines.framework.builds import get_study_build
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.outputs import StudyOutputs
from pipelines.readers.annotations.epigenome import EpigenomeTracks, read_allelic_counts, read_loops
from pipelines.readers.annotations.intervals import IntervalFile, read_intervals
from pipelines.readers.annotations.sequences import read_motifs
from pipelines.readers.files import FileSpec
from pipelines.readers.variants import require_shared_chromosome
from warehouse.schema.eqtel import Eesnps, EqtelPredictions, EqtelValidations, EqtlGenes

FOOTPRINT_FLANK_BP = 25
MIN_LOOP_DISTANCE_BP = 100  # between a variant and the transcription start site
# A validation is circular if an annotation covers at least the first fraction of the variants in
# its data, but under the second fraction of all variants.
MIN_NESTED_FRACTION = 0.8
MAX_BACKGROUND_FRACTION = 0.5
MAX_SHARED_FRACTION = 0.05  # of the samples whose expression is predicted


def run_eqtel_validation(context: AnalysisContext[EqtelValidationSettings]) -> None:
    """Run each validation for which the section names data."""
    section = context.settings.eqtel
    files = section.footprints, section.allelic_counts, section.loops, section.motifs
    if not any(files) and not section.replication:
        return
    if not context.upstream.load(EQTEL_METADATA).eesnps:
        context.add_note("There are no eeSNPs to validate.")
        return
    data = load_cis_data(context.upstream)
    fine_mapped_pairs = context.upstream["eqtel"].read_dataframe(Eesnps)
    pairs = EqtlPairSelector(context.upstream["eqtl"], data.genes, fine_mapped_pairs)
    validator = _EesnpValidator(context, data, pairs)
    if section.footprints:
        validator.compare_footprints(section.footprints)
    if section.allelic_counts:
        validator.compare_allelic_imbalance(section.allelic_counts)
    if section.loops:
        validator.compare_loops(section.loops)
    if section.motifs:
        validator.rows.extend(compare_motif_disruption(context, pairs, section.motifs))
    if section.replication:
        validator.compare_replication(section.replication)
    columns = ["validation", "n", "value", "control", "p", "also_feature"]
    context.writer.write_table(EqtelValidations, pd.DataFrame(validator.rows, columns=columns))


@dataclass(frozen=True)
class _EesnpValidator:
    """Each `compare_` method appends rows of `eqtel_validations` to `rows`."""

    context: AnalysisContext[EqtelValidationSettings]
    data: CisData
    pairs: EqtlPairSelector
    rows: list[dict[str, object]] = field(default_factory=list)

    def compare_footprints(self, spec: IntervalFile) -> None:
        """Compare overlap with the footprints in `spec`, and the variance that it selects."""
        context, axis = self.context, self.data.axis
        file = spec.resolve_file(context.directory)
        footprints = read_intervals(file, spec, context.settings.build).coordinates
        self._require_shared_chromosome(spec, footprints)
        track = build_track(footprints, axis)

        def find_overlap(variants: pd.DataFrame) -> FloatArray:
            return track.find_max_within(axis(variants), FOOTPRINT_FLANK_BP)

        eesnps, pool = self.pairs.eesnps, self.pairs.control_pool
        feature = self._find_circular_feature(spec, pool[find_overlap(pool) > 0])
        overlaps = self._add_comparison("footprints", find_overlap, eesnps, pool, feature)
        if overlaps is not None:
            r2 = self._compute_footprint_r2(eesnps, overlaps > 0)
            self._add_row("footprint_variance", r2, feature)

    def _compute_footprint_r2(self, eesnps: pd.DataFrame, has_footprint: BoolArray) -> FloatArray:
        """Return the variance that each gene's eeSNPs in footprints explain jointly.

        Args:
            eesnps: Has `gene` and `variant`.
            has_footprint: For each eeSNP and then its controls, shape (n_eesnps, 1 + n_controls).
                Each column selects one subset of the eeSNPs, and gives one column of the result.
        """
        rows_by_gene, genes = eesnps.groupby("gene").indices, self.data.genes["gene"]
        genes = genes[genes.isin(rows_by_gene)]
        r2 = []
        for gene, window in zip(genes, self.data.iter_regressions(genes), strict=True):
            rows = rows_by_gene[gene]
            variants = pd.Index(window.variants["variant"]).get_indexer(
                eesnps["variant"].iloc[rows]
            )
            r2.append(compute_subset_r2(window.regression, variants, has_footprint[rows]))
        return np.array(r2)

    def compare_allelic_imbalance(self, spec: IntervalFile) -> None:
        """Compare the imbalance of reads at the heterozygous sites in `spec`."""
        sites = read_allelic_counts(spec, self.context.directory, self.context.settings.build)
        eesnps = self.pairs.eesnps.merge(sites, on=["chrom", "pos"])
        pool = self.pairs.read_controls_at(sites)
        feature = self._find_circular_feature(spec, pool)
        self._add_comparison("allelic_imbalance", itemgetter("imbalance"), eesnps, pool, feature)

    def compare_loops(self, spec: IntervalFile) -> None:
        """Compare how often a chromatin loop in `spec` joins a variant to its gene's promoter."""
        axis, genes = self.data.axis, self.data.genes
        anchor_pairs = read_loops(spec, self.context.directory, self.context.settings.build)
        self._require_shared_chromosome(spec, anchor_pairs)
        loops = build_loops(anchor_pairs, axis)
        tss_positions = dict(zip(genes["gene"], axis(genes, "tss"), strict=True))

        def find_loop_support(variants: pd.DataFrame) -> FloatArray:
            has_loop, positions = np.zeros(len(variants)), axis(variants)
            for gene, rows in variants.groupby("gene").indices.items():
                has_loop[rows] = loops.connects_to_promoter(positions[rows], tss_positions[gene])
            return has_loop

        eesnps, pool = self.pairs.eesnps, self.pairs.control_pool
        eesnps = eesnps[eesnps["distance"].abs() >= MIN_LOOP_DISTANCE_BP]
        pool = pool[pool["distance"].abs() >= MIN_LOOP_DISTANCE_BP]
        feature = self._find_circular_feature(spec)
        self._add_comparison("loops", find_loop_support, eesnps, pool, feature)

    def compare_replication(self, study: str) -> None:
        """Predict expression in the other `study`, and test whether eeSNPs and eGenes replicate."""
        outputs = self.context.other_studies.get(study)
        if outputs is None or "eqtl" not in outputs:
            self.context.add_note(
                f"Not replicated yet: `{study}` has no fresh eQTLs. Refresh it, and then this "
                "study."
            )
            return
        build = get_study_build(self.context.upstream, self.context.settings.build)
        known_builds = {build, get_study_build(outputs)} - {None}
        variant_key = ["variant"] if len(known_builds) > 1 else ["chrom", "pos"]
        self._compare_predictions(study, outputs, variant_key)
        tests = self._match_replication_tests(outputs, ["gene", *variant_key])
        eesnps, pool = tests[tests["is_eesnp"]], tests[~tests["is_eesnp"]]
        self._add_comparison("replication", itemgetter("is_replicated"), eesnps, pool)

        other_genes = outputs["eqtl"].read_dataframe(EqtlGenes)
        shared_genes = self.data.genes.merge(other_genes, on="gene", suffixes=("", "_other"))
        rates = shared_genes.groupby("is_egene")["is_egene_other"].agg(["size", "mean"])
        if True in rates.index:
            egene_count, rate = rates.loc[True]
            self.rows.append(
                {
                    "validation": "egene_replication",
                    "n": egene_count,
                    "value": rate,
                    "control": rates["mean"].to_dict().get(False),
                }
            )

    def _compare_predictions(
        self, study: str, outputs: StudyOutputs, variant_key: list[str]
    ) -> None:
        """Write `eqtel_predictions` for the `outputs` of `study`, and add their summary."""
        replication = load_cis_data(outputs)
        shared_count = self._count_shared_samples(outputs, replication, variant_key)
        if shared_count > MAX_SHARED_FRACTION * len(replication.cis.samples):
            self.context.add_note(
                f"Expression in `{study}` is not predicted: it shares {shared_count:,} samples "
                "with this study, which also inflates the replication rates."
            )
            return
        eesnps = self.pairs.fine_mapped_pairs.query("is_eesnp")
        predictions = predict_expression(self.data, replication, eesnps, variant_key)
        if len(predictions):
            self.context.writer.write_table(EqtelPredictions, predictions.assign(other_study=study))
            self.rows.append(summarize_predictions(predictions))

    def _count_shared_samples(
        self, outputs: StudyOutputs, replication: CisData, variant_key: list[str]
    ) -> int:
        """Count the samples with expression in both studies, as far as their genotypes show."""
        upstream = self.context.upstream
        variants = SharedVariants.from_genotypes(
            upstream.load(FILTERED_GENOTYPES),
            outputs.load(FILTERED_GENOTYPES),
            "name" if variant_key == ["variant"] else "position",
        )
        try:
            matches = variants.find_sample_matches(self.context.runner)
        except UntestableError:
            return 0
        matches = matches.subset_samples(self.data.cis.samples, replication.cis.samples)
        return len(np.unique(matches.pairs[matches.is_duplicate, 1]))

    def _match_replication_tests(self, outputs: StudyOutputs, key: list[str]) -> pd.DataFrame:
        """Return the eeSNPs and controls that another study tested, with `is_replicated`."""
        eesnps = self.pairs.eesnps.assign(is_eesnp=True)
        controls = self.pairs.control_pool.assign(is_eesnp=False)
        discovery = pd.concat([eesnps, controls], ignore_index=True)
        query = f"FROM part SEMI JOIN discovery USING ({', '.join(key)})"
        replication = query_eqtls(outputs["eqtl"], query, discovery=discovery[key])

        matches = match_tested_variants(discovery, replication, key)
        discovery = discovery.iloc[matches["discovery"]].reset_index(drop=True)
        replication = replication.iloc[matches["replication"]].reset_index(drop=True)
        has_same_direction = (
            discovery["beta"] * replication["beta"] * matches["sign"].to_numpy() > 0
        )
        is_significant = replication["neglog10p"] >= -np.log10(SIGNIFICANCE_LEVEL)
        return discovery.assign(is_replicated=has_same_direction & is_significant)

    def _add_comparison(
        self,
        validation: str,
        compute_statistic: Callable[[pd.DataFrame], FloatArray],
        eesnps: pd.DataFrame,
        pool: pd.DataFrame,
        circular_feature: str | None = None,
    ) -> FloatArray | None:
        """Test a statistic in `eesnps` against controls from `pool`, and return its values."""
        if eesnps.empty or pool.empty:
            self.context.add_note(
                f"No `{validation}` validation: its data covers no eeSNP, or no control."
            )
            return None
        variants, matched_sets = match_controls(eesnps, pool)
        statistics = np.asarray(compute_statistic(variants), float)[matched_sets]
        self._add_row(validation, statistics, circular_feature)
        return statistics

    def _add_row(self, validation: str, values: FloatArray, circular_feature: str | None) -> None:
        rng = create_chunk_rng(self.context.settings.seed, validation)
        comparison = compare_with_controls(values, rng)
        self.rows.append({**comparison, "validation": validation, "also_feature": circular_feature})

    @cached_property
    def _annotations(self) -> list[EpigenomeTracks]:
        settings, chromosomes = self.context.settings, list(self.data.axis.chroms)
        return read_annotations(
            settings.eqtel, self.context.directory, settings.build, chromosomes, lambda _: None
        )

    def _find_circular_feature(
        self, spec: FileSpec, covered_variants: pd.DataFrame | None = None
    ) -> str | None:
        """Return an annotation that is the same file as `spec`, or that contains its data.

        Args:
            spec: A validation's file.
            covered_variants: The variants that it covers. The default compares only the files.
        """
        context = self.context
        file_hashes = context.writer.output.run.input_hashes
        specs = context.settings.eqtel.annotations
        for annotation_spec, annotation in zip(specs, self._annotations, strict=True):
            if file_hashes[annotation_spec.file] == file_hashes[spec.file]:
                return annotation_spec.get_name(context.directory)
            if annotation.kind == "loops" or covered_variants is None or covered_variants.empty:
                continue
            for name, intervals in annotation.features.items():
                if self._is_nested(covered_variants, intervals):
                    return name
        return None

    def _is_nested(self, variants: pd.DataFrame, intervals: pd.DataFrame) -> bool:
        axis = self.data.axis
        track = build_track(intervals.drop(columns="value"), axis)
        nested = track.find_max_within(axis(variants), NEAR_WINDOW_BP).mean()
        background = track.find_max_within(axis(self.pairs.control_pool), NEAR_WINDOW_BP).mean()
        return bool(nested >= MIN_NESTED_FRACTION and background < MAX_BACKGROUND_FRACTION)

    def _require_shared_chromosome(self, spec: FileSpec, rows: pd.DataFrame) -> None:
        require_shared_chromosome(
            spec.file, rows["chrom"].unique(), "the genotypes", self.data.axis.chroms
        )


def validate_eqtel_validation(context: ValidationContext[EqtelValidationSettings]) -> None:
    """Report on the files that the validations read."""
    section, directory, build = context.settings.eqtel, context.directory, context.settings.build
    if spec := section.footprints:
        footprints = read_intervals(spec.resolve_file(directory), spec, build).coordinates
        context.log_message(f"{len(footprints):,} footprints.")
    if spec := section.allelic_counts:
        sites = read_allelic_counts(spec, directory, build)
        context.log_message(f"{len(sites):,} heterozygous sites with enough reads.")
    if spec := section.loops:
        context.log_message(f"{len(read_loops(spec, directory, build)):,} loops.")
    if files := section.motifs:
        files.genome.resolve_file(directory).require_readable()
        motifs = read_motifs(files.matrices.resolve_file(directory))
        context.log_message(f"{len(motifs):,} motifs.")


ANALYSIS = Analysis(
    name="eqtel_validation",
    description="The eeSNPs against matched variants, in `eqtel_validations`.",
    order=280,
    settings=EqtelValidationSettings,
    trigger_keys=("eqtel",),
    requires=("eqtel",),
    cross_study=CrossStudyDependency(
        ("study", "genotypes", "qc", "eqtl"),
        get_study=lambda settings: settings.eqtel.replication,
        is_enabled=lambda settings: bool(settings.eqtel.replication),
    ),
    run=run_eqtel_validation,
    validate=validate_eqtel_validation,
)
