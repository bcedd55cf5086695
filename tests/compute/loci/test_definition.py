"""Tests of the grouping of significant variants into clumps and loci."""

import numpy as np
import pandas as pd

from compute.ld.correlation import ABSENT_VARIANT, LdPanel, LdReference
from compute.loci.definition import find_loci
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import make_genotype_source


def test_broad_peak_is_one_locus_and_distant_unlinked_variants_are_separate():
    rng = np.random.default_rng(0)
    linked = simulate_chromosome(rng, 60, 500, correlation=0.99, maf=(0.5, 0.5))
    dosages = np.vstack([linked, rng.binomial(2, 0.5, (40, 500))])
    markers = np.array([*range(60), 70, 73, 95])
    hits = pd.DataFrame(
        {"trait": "y", "variant": markers, "marker": markers, "pos": markers * 10**6}
    )
    hits["neglog10p"] = 50 - np.abs(markers - 30) / 2

    panel = LdReference(make_genotype_source(dosages), np.arange(500)).load_panel(markers)
    loci = find_loci(hits, panel, r2=0.1, window=1e6, merge_distance=25e4)
    assert loci["index_variant"].tolist() == [30] * 60 + [70, 73, 95]
    assert loci["lead_variant"].tolist() == [30] * 60 + [70, 70, 95]

    absent_hits, empty_panel = hits.assign(marker=ABSENT_VARIANT), LdPanel.create_empty(63)
    loci_without_ld = find_loci(absent_hits, empty_panel, r2=0.1, window=5e6, merge_distance=1e6)
    assert loci_without_ld["lead_variant"].unique().tolist() == [30, 70, 95]
