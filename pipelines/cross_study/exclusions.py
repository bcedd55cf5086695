"""Decide which studies a meta-analysis of associations must leave out, and why."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from compute.core.arrays import FloatArray
from compute.meta.comparability import (
    TraitMoments,
    compute_direction_z,
    detect_sample_overlap,
    is_coded_oppositely,
    is_repeated_scan,
)
from pipelines.analyses.cohort.identity import Genome, MatchKey
from pipelines.cross_study.descriptions import (
    OPPOSITE_CODING_REASON,
    OTHER_UNITS_REASON,
    are_signs_declared,
    have_same_units,
)
from pipelines.cross_study.overlaps import Overlap
from pipelines.cross_study.scan_alignment import StudyScan, align_scans
from warehouse.schema.associations import TopHits

_VARIANTS_COMPARED = 20_000
_HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash, which thins positions evenly
_HASH_RANGE = 1 << 32
# The ratio of standard errors between a trait with one case in 250 and one with one case in two.
_MAX_CASE_RATE_SD_RATIO = 8
# The ratio of standard errors between sample sizes that differ by a factor of 100.
_MAX_SE_RATIO_WITHOUT_N = 10


@dataclass(frozen=True)
class _AlignedStatistics:
    """Several scans' statistics at some variants, with NaN where a scan lacks the variant.

    Attributes:
        chroms: Each variant's chromosome.
        z: Shape (n_studies, n_variants).
        se: The standard errors (SEs), with the shape of `z`.
        trait_sd: SE x sqrt(n), which scales with the trait's SD. It has the shape of `z`.
    """

    chroms: np.ndarray
    z: FloatArray
    se: FloatArray
    trait_sd: FloatArray

    @classmethod
    def from_scans(
        cls, scans: list[StudyScan], match_key: MatchKey, row_filter: pc.Expression
    ) -> "_AlignedStatistics":
        variants, estimates = align_scans(scans, match_key, row_filter)
        rows = pd.Index([scan.study for scan in scans]).get_indexer(estimates["other_study"])
        z, se, trait_sd = np.full((3, len(scans), len(variants)), np.nan)
        z[rows, estimates["group"]] = estimates["z"]
        se[rows, estimates["group"]] = estimates["se"]
        trait_sd[rows, estimates["group"]] = estimates["se"] * np.sqrt(estimates["n"].astype(float))
        return cls(variants["chrom"].to_numpy(), z, se, trait_sd)


def find_exclusions(
    scans: list[StudyScan], genome: Genome, load_overlap: Callable[[str, str], Overlap]
) -> pd.DataFrame:
    """Find the studies that are not independent of, or not comparable with, the larger ones.

    Args:
        scans: One per study, the largest first.
        genome: What the positions of all of them refer to.
        load_overlap: Returns what the genotypes of two studies show, given their keys.

    Returns:
        Indexed by study: the `reason` for leaving it out, and the study that it `overlaps`. Both
        are None for a study that is kept.
    """
    exclusions = pd.DataFrame({"reason": None, "overlaps": None}, [scan.study for scan in scans])
    selector = _StudySelector.from_scans(scans, genome, load_overlap)
    kept: list[int] = []
    for index, scan in enumerate(scans):
        reason, overlapping_study = selector.explain_exclusion(index, kept)
        exclusions.loc[scan.study] = reason, overlapping_study
        if reason is None:
            kept.append(index)
    return exclusions


@dataclass(frozen=True)
class _StudySelector:
    """Compares scans, which it identifies by their index in `scans`.

    Attributes:
        scans: As in `find_exclusions`, and so are `genome` and `load_overlap`.
        sampled: The statistics at variants that were chosen without regard to them.
        strongest: The statistics at each scan's strongest variants.
    """

    scans: list[StudyScan]
    genome: Genome
    load_overlap: Callable[[str, str], Overlap]
    sampled: _AlignedStatistics
    strongest: _AlignedStatistics

    @classmethod
    def from_scans(
        cls, scans: list[StudyScan], genome: Genome, load_overlap: Callable[[str, str], Overlap]
    ) -> "_StudySelector":
        match_key = genome.choose_match_key(genome)
        thinning = 1 + max(scan.summary["n_tests"] for scan in scans) // _VARIANTS_COMPARED
        row_filter = _build_thinning_filter(match_key, thinning)
        sampled = strongest = _AlignedStatistics.from_scans(scans, match_key, row_filter)
        if thinning > 1:
            column = "pos" if match_key == "position" else "variant"
            hits = pd.concat(_read_top_hits(scan)[column] for scan in scans).unique().tolist()
            row_filter |= pc.field(column).isin(hits)
            strongest = _AlignedStatistics.from_scans(scans, match_key, row_filter)
        return cls(scans, genome, load_overlap, sampled, strongest)

    def explain_exclusion(self, index: int, kept: list[int]) -> tuple[str | None, str | None]:
        """Return why a scan cannot join the `kept` ones, if so, and any study that it overlaps."""
        if reason := self._explain_isolation(index):
            return reason, None
        for kept_index in kept:
            if reason := self._explain_dependence(index, kept_index):
                return f"{reason} a larger study", self.scans[kept_index].study
        if kept and not self._has_same_units(index, kept):
            kinds = {self.scans[each].kind for each in (index, kept[0])}
            if kinds == {"binary", "quantitative"}:
                return "the trait is binary in only one of this study and the largest", None
            advice = ", or `kind: binary` for log odds" if "unknown" in kinds else ""
            return OTHER_UNITS_REASON + advice, None
        if kept and self._is_opposite(index, kept):
            return OPPOSITE_CODING_REASON, None
        return None, None

    def _explain_isolation(self, index: int) -> str | None:
        """Return why a scan is comparable with no other, whichever are kept."""
        tests = Counter(scan.test for scan in self.scans)
        pooled_test = None if None in tests else tests.most_common(1)[0][0]
        if (test := self.scans[index].test) != pooled_test:
            return f"its test is {test}, and not {pooled_test or 'the additive main effect'}"
        is_tested = np.isfinite(self.strongest.z)
        if len(self.scans) > 1 and not (is_tested[:, is_tested[index]].sum(axis=0) > 1).any():
            return self.genome.explain_mismatch(self.genome) or "no other study has its variants"
        return None

    def _explain_dependence(self, *pair: int) -> str | None:
        """Return how one scan depends on another, ending before the words "another study"."""
        first, second = (self.scans[index] for index in pair)
        is_genotyped = not first.is_imported and not second.is_imported
        if is_genotyped and (reason := self.load_overlap(first.study, second.study).reason):
            return reason
        z, other_z = self.sampled.z[list(pair)]
        if is_repeated_scan(*self.strongest.z[list(pair)]):
            return "it repeats the results of"
        n, other_n = (
            scan.sample_size or self.scans[0].sample_size or 1 for scan in (first, second)
        )
        if detect_sample_overlap(z, n, other_z, other_n, self.sampled.chroms):
            return "it shares samples or relatives with"
        return None

    def _has_same_units(self, index: int, kept: list[int]) -> bool:
        """Compare a scan with the largest kept one, and with any that states its unit."""
        scan = self.scans[index]
        stating = (each for each in kept if scan.scale.unit and self.scans[each].scale.unit)
        reference_index = next(stating, kept[0])
        reference = self.scans[reference_index]
        kinds = {scan.kind, reference.kind}
        if kinds == {"binary", "quantitative"}:
            return False
        sd_ratio, se_ratio = (
            float(pd.Series(values[index] / values[reference_index]).dropna().median())
            for values in (self.sampled.trait_sd, self.sampled.se)
        )
        if np.isnan(sd_ratio) and abs(np.log(se_ratio)) > np.log(_MAX_SE_RATIO_WITHOUT_N):
            sd_ratio = se_ratio  # a sample size is unknown, and is not a plausible cause
        if "binary" in kinds:  # for log odds, the ratio reflects only the case rates
            is_extreme = abs(np.log(sd_ratio)) > np.log(_MAX_CASE_RATE_SD_RATIO)
            return not (is_extreme and "unknown" in kinds)
        scales, trait_moments = (scan.scale, reference.scale), (scan.moments, reference.moments)
        if not scan.is_imported and not reference.is_imported:
            if scan.is_standardized or reference.is_standardized:
                return scan.is_standardized == reference.is_standardized
            if have_same_units(scales, trait_moments):  # covariates can change the SEs alone
                return True
        # An outlier can change the trait's SD alone, since its ranks are then tested.
        first = TraitMoments(scan.moments.n, np.nan, sd_ratio)
        return have_same_units(scales, (first, TraitMoments(reference.moments.n, np.nan, 1)))

    def _is_opposite(self, index: int, kept: list[int]) -> bool:
        """Test a scan's strongest effects in the kept scans together, and theirs in that scan."""
        scan = self.scans[index]
        if any(are_signs_declared(scan.scale, self.scans[each].scale) for each in kept):
            return False
        z, kept_z = self.strongest.z[index], self.strongest.z[kept]
        with np.errstate(invalid="ignore"):
            pooled_z = np.nansum(kept_z, axis=0) / np.sqrt(np.isfinite(kept_z).sum(axis=0))
        chroms, n_tests = self.strongest.chroms, scan.summary["n_tests"]
        direction_z = [
            compute_direction_z(*pair, chroms, n_tests) for pair in [(z, pooled_z), (pooled_z, z)]
        ]
        return is_coded_oppositely(min(direction_z))


def _build_thinning_filter(match_key: MatchKey, thinning: int) -> pc.Expression:
    """Return a filter that keeps at most about one variant in `thinning`, alike in every study."""
    if match_key == "position":
        position_hash = pc.multiply(pc.field("pos"), _HASH_MULTIPLIER)
        return pc.bit_wise_and(position_hash, _HASH_RANGE - 1) < _HASH_RANGE // thinning
    return pc.ends_with(pc.field("variant"), "0" * int(np.ceil(np.log10(thinning))))


def _read_top_hits(scan: StudyScan) -> pd.DataFrame:
    hits = scan.reader.read_dataframe(TopHits, ["trait", "variant", "pos"])
    return hits[hits["trait"] == scan.trait]
