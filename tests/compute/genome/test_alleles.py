"""Tests of allele harmonization."""

import numpy as np
import pandas as pd
import pytest

from compute.genome.alleles import align_alleles, flip_effect_signs, match_variants


def make_variant(alleles, eaf=np.nan):
    return pd.DataFrame(
        [[*alleles.split("/"), eaf]], columns=["effect_allele", "other_allele", "eaf"]
    )


def make_snp_rows(count, alleles=("A", "G")):
    return [(f"s{index}", *alleles, 0.3) for index in range(count)]


def make_unplaced_variants(rows):
    columns = ["variant", "effect_allele", "other_allele", "eaf"]
    return pd.DataFrame(rows, columns=columns).assign(chrom="0", pos=0)


@pytest.mark.parametrize(
    ("reference", "query", "status", "sign"),
    [
        (["A/G"], ["a/g"], "same", 1),
        (["A/G"], ["G/A"], "swapped", -1),
        (["A/G"], ["T/C"], "flipped", 1),
        (["A/G"], ["C/T"], "flipped_swapped", -1),
        (["A/G"], ["A/C"], "mismatch", 0),
        (["C/G"], ["C/G"], "ambiguous", 0),
        (["C/G", 0.49], ["C/G", 0.48], "ambiguous", 0),
        (["C/G", 0.1], ["C/G", 0.35], "ambiguous", 0),
        (["C/G", 0.1], ["C/G", 0.12], "same", 1),
        (["C/G", 0.1], ["C/G", 0.88], "flipped_swapped", -1),
        (["C/G", 0.1], ["G/C", 0.88], "swapped", -1),
        (["C/G", 0.1], ["G/C", 0.12], "flipped", 1),
        (["C/CA"], ["C/CA"], "same", 1),
        (["C/CA"], ["CA/C"], "ambiguous", 0),
        (["C/CA", 0.1], ["CA/C", 0.1], "ambiguous", 0),
        (["C/CA", 0.1], ["CA/C", 0.9], "swapped", -1),
    ],
)
def test_alignment_status_and_sign(reference, query, status, sign):
    alignment = align_alleles(make_variant(*reference), make_variant(*query))
    assert alignment.iloc[0].tolist() == [status, sign]


def test_same_strand_resolves_palindromic_snps_and_rejects_flips():
    palindromic = align_alleles(make_variant("C/G"), make_variant("G/C"), same_strand=True)
    assert palindromic["sign"][0] == -1
    flipped = align_alleles(make_variant("A/G"), make_variant("T/C"), same_strand=True)
    assert flipped["status"][0] == "mismatch"


def test_flipping_updates_every_effect_column():
    row = {
        "beta": 0.2,
        "z": 2,
        "odds_ratio": 2,
        "ci_low": 1.25,
        "ci_high": 4,
        "eaf": 0.1,
        "se": 0.1,
    }
    flipped = flip_effect_signs(pd.DataFrame([row] * 3), np.array([1, -1, 0]))
    assert flipped.iloc[0].to_dict() == pytest.approx(row)
    assert flipped.iloc[1].tolist() == pytest.approx([-0.2, -2, 0.5, 0.25, 0.8, 0.9, 0.1])
    assert flipped.iloc[2].drop("se").isna().all()


@pytest.mark.parametrize(
    ("query_snps", "palindrome_status"),
    [
        (make_snp_rows(150), "same"),  # evidence of a shared strand overrides the frequencies
        (make_snp_rows(20), "ambiguous"),
        (make_snp_rows(150, ("T", "C")), "flipped_swapped"),
        (
            make_snp_rows(150, ("A", None))[:120] + make_snp_rows(150, ("T", None))[120:],
            "flipped_swapped",
        ),
    ],
)
def test_other_snps_determine_whether_a_palindrome_is_resolved_by_frequency(
    query_snps, palindrome_status
):
    reference = make_unplaced_variants(
        [("palindrome", "A", "T", 0.3), ("indel", "CA", "C", 0.5), *make_snp_rows(150)]
    )
    query = make_unplaced_variants(
        [("palindrome", "A", "T", 0.7), ("indel", "C", "CA", 0.5), *query_snps]
    )
    matches = match_variants(reference, query)
    assert matches["status"].tolist()[:2] == [palindrome_status, "swapped"]


def test_variants_are_matched_by_position_and_alleles_or_by_id():
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
    reference_rows = [("a", "1", 5, "A", "G"), ("b", "1", 5, "T", "C"), ("c", "2", 9, "A", "T")]
    query_rows = [
        ("x", "1", 5, "C", "T"),
        ("a", "0", 0, "G", None),
        ("c", "2", 9, "A", "T"),
        ("c", "2", 9, "A", "C"),
        ("a", "1", 6, "A", "G"),
    ]
    matches = match_variants(
        pd.DataFrame(reference_rows, columns=columns), pd.DataFrame(query_rows, columns=columns)
    )
    assert matches[["row", "sign", "status"]].values.tolist() == [
        [1, -1, "swapped"],
        [0, -1, "swapped"],
        [2, 0, "ambiguous"],
        [-1, 0, "mismatch"],
        [-1, 0, "absent"],
    ]
