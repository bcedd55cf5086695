"""Which studies the variant page shows together."""

import pandas as pd

from dashboard.views.variant.alleles import format_allele_pairs


def test_studies_without_a_build_share_a_label_only_for_the_same_variant():
    columns = ["study", "variant", "species", "position_unit"]
    rows = [
        ("mouse_a", "m1", "mouse", "cM"),
        ("mouse_b", "m1", "mouse", "cM"),
        ("maize", "m1", "maize", "cM"),
        ("grid", "c1.loc10", "mouse", "cM"),
        ("cohort_a", "rs1", None, "bp"),
        ("cohort_b", "rs1", None, "bp"),
        ("cohort_c", "1:10", None, "bp"),
        ("cohort_d", "1:10", None, "bp"),
    ]
    associations = pd.DataFrame(rows, columns=columns).assign(effect_allele="G", other_allele="A")
    labels = format_allele_pairs(associations.assign(build=""))
    assert labels.factorize()[0].tolist() == [0, 0, 1, 2, 3, 3, 4, 5]
    assert set(format_allele_pairs(associations.assign(build="GRCh38"))) == {"A/G"}
