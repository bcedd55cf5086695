"""The strongest interactions of a real yeast cross pass every check."""

import numpy as np
import pandas as pd

from compute.core.chunks import Runner, ThreadExecutor
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.verdicts import Finding, InteractionValidator
from compute.verdicts.context import GenomeContext
from testing.gwas import make_genotype_source

DEFAULT_SCAN_TEST_COUNT = 170_820


def test_the_six_strongest_yeast_pairs_are_supported(data):
    directory = data / "yeast-bloom2013"
    calls, traits = (
        pd.read_csv(directory / f"BYxRM_{name}Data.txt.gz", sep="\t", index_col=0)
        for name in ("Geno", "Pheno")
    )
    fields = calls.index.str.split("_")
    chroms, positions = fields.str[1].str[3:].astype(int), fields.str[2].astype(int)
    source = make_genotype_source(2.0 * (calls == "R").to_numpy())
    kinship = Kinship.of(source, np.arange(len(calls)), chroms.to_numpy())
    fitter = WholeGenomeNullFitter(kinship, 1, Runner(ThreadExecutor(1)))
    genome = GenomeContext(source, (chroms.to_numpy() << 42) + positions.to_numpy(), fitter)

    verdicts = []
    pairs = pd.read_csv(directory / "expected_pairwise_epistasis.tsv", sep="\t").head(6)
    for trait, rows in pairs.groupby("trait"):
        outcome = fit_nulls(traits[[trait]].to_numpy()).fitted[0].outcome
        validate = InteractionValidator(genome, outcome)
        for markers in rows[["marker1", "marker2"]].to_numpy():
            variants = tuple(calls.index.get_indexer(markers))
            finding = Finding(variants, ("additive",) * 2, DEFAULT_SCAN_TEST_COUNT)
            verdicts.append(validate(finding).verdict)
    assert verdicts == ["supported"] * 6
