"""Test whether eeSNPs disrupt transcription factor motifs more than matched controls do."""

from functools import partial

import numpy as np
import pandas as pd

from compute.core.arrays import ByteArray, FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.eqtel.motifs import MOTIF_FLANK_BP, Motif
from compute.eqtel.validation import (
    MIN_CLEAR_LEAD_GAP,
    compare_with_controls,
    estimate_causal_fraction,
)
from compute.stats.pvalues import adjust_benjamini_hochberg
from pipelines.analyses.eqtel.controls import EqtlPairSelector, match_controls
from pipelines.analyses.eqtel.settings import EqtelValidationSettings, MotifFiles
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.sequences import BASE_CODES, read_flanking_sequences, read_motifs
from pipelines.readers.files import FileSpec
from warehouse.schema.eqtel import EqtelMotifs

MAX_TESTED_VARIANTS = 2000  # of the eeSNPs, and of the unambiguous lead variants
_MIN_ALLELE_MATCH_FRACTION = 0.9  # of the variants, at which the genome has one of the alleles


def compare_motif_disruption(
    context: AnalysisContext[EqtelValidationSettings], pairs: EqtlPairSelector, files: MotifFiles
) -> list[dict[str, object]]:
    """Write the table `eqtel_motifs`, and return the motifs' rows of `eqtel_validations`.

    The fraction of eeSNPs that are causal is estimated by comparing their disruption with that of
    the lead variants that are far more significant than any other variant of their gene.

    Args:
        context: The running analysis.
        pairs: Selects the eeSNPs, lead variants and controls.
        files: The motifs and the genome sequence.
    """
    seed, genes = context.settings.seed, pairs.genes
    motifs = read_motifs(files.matrices.resolve_file(context.directory))
    has_clear_lead = genes["is_egene"] & (genes["lead_gap"] >= MIN_CLEAR_LEAD_GAP)
    leads = _sample_variants(_select_snps(pairs.read_pairs(genes[has_clear_lead])), seed)
    eesnps = _sample_variants(_select_snps(pairs.eesnps), seed)
    pool = _select_snps(pairs.control_pool)
    if eesnps.empty or pool.empty:
        context.add_note("No `motifs` validation: no eeSNP, or no control, changes a single base.")
        return []

    variants, matched_sets = match_controls(pd.concat([eesnps, leads]), pool)
    eesnp_sets, lead_sets = np.split(matched_sets, [len(eesnps)])
    groups = [eesnp_sets, lead_sets] if len(leads) else [eesnp_sets]
    sequences, alleles = _read_sequences(context, files.genome, variants)
    test_motif = partial(_test_motif, sequences, alleles, groups, seed)
    results = context.runner.without_checkpoints().map("motifs", test_motif, list(motifs.values()))
    total_disruption, comparisons = np.zeros(len(variants)), []
    for disruption, group_comparisons in results:
        total_disruption += disruption
        comparisons.append(group_comparisons)

    table = pd.DataFrame([by_group[0] for by_group in comparisons], list(motifs))
    causal_fractions = pd.Series(np.nan, table.index)
    if len(leads):
        lead_table = pd.DataFrame([by_group[1] for by_group in comparisons], list(motifs))
        causal_fractions = estimate_causal_fraction(table, lead_table)
    fdr = adjust_benjamini_hochberg(table["p"])
    context.writer.write_table(
        EqtelMotifs, table.assign(motif=table.index, fdr=fdr, causal_fraction=causal_fractions)
    )

    overall = compare_with_controls(total_disruption[eesnp_sets], create_chunk_rng(seed, "motifs"))
    rows: list[dict[str, object]] = [{**overall, "validation": "motifs"}]
    if motif_count := causal_fractions.count():
        rows.append(
            {"validation": "causal_fraction", "n": motif_count, "value": causal_fractions.mean()}
        )
    else:
        context.add_note(
            f"No causal fraction: the {len(leads):,} unambiguous lead variants disrupt no motif "
            "more than their controls."
        )
    return rows


def _select_snps(variants: pd.DataFrame) -> pd.DataFrame:
    alleles = variants["effect_allele"] + variants["other_allele"]
    return variants[alleles.str.fullmatch("[ACGT]{2}")]


def _sample_variants(variants: pd.DataFrame, seed: int) -> pd.DataFrame:
    return variants.sample(min(len(variants), MAX_TESTED_VARIANTS), random_state=seed)


def _read_sequences(
    context: AnalysisContext[EqtelValidationSettings], genome: FileSpec, variants: pd.DataFrame
) -> tuple[ByteArray, ByteArray]:
    """Return the base codes of the sequence around each variant, and of its two alleles."""
    file = genome.resolve_file(context.directory)
    sequences = read_flanking_sequences(file, variants, context.settings.build)
    letters = (variants["effect_allele"] + variants["other_allele"]).str.cat().encode()
    alleles = BASE_CODES[np.frombuffer(letters, np.uint8)].reshape(-1, 2)
    match_fraction = (alleles == sequences[:, [MOTIF_FLANK_BP]]).any(axis=1).mean()
    if match_fraction < _MIN_ALLELE_MATCH_FRACTION:
        raise file.make_error(
            f"its base is one of the alleles at only {match_fraction:.0%} of the variants. Use the "
            "sequence of the study's build, with the genotypes on its forward strand."
        )
    return sequences, alleles


def _test_motif(
    sequences: ByteArray, alleles: ByteArray, groups: list[IntArray], seed: int, counts: FloatArray
) -> tuple[FloatArray, list[dict[str, float]]]:
    """Return each variant's disruption of one motif, and each group's test against its controls."""
    disruption = Motif.from_counts(counts).compute_disruption(sequences, alleles)
    rng = create_chunk_rng(seed, "motif")
    return disruption, [compare_with_controls(disruption[sets], rng) for sets in groups]
