"""The check `additive` conditions on the variants of credible sets."""

import numpy as np

from compute.calls import Calls
from compute.core.chunks import Runner
from compute.genotypes.blocks import InMemoryGenotypes
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.verdicts import Finding, InteractionValidator
from compute.verdicts.context import GenomeContext


def test_a_distant_causal_variant_that_the_product_tags_explains_the_interaction():
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.5, (400, 1000)).astype(float)
    tagged = 1 + (dosages[0] - 1) * (dosages[100] - 1)
    dosages[399] = np.where(rng.random(1000) < 0.9, tagged, dosages[399])
    causal = (dosages[399] - dosages[399].mean()) / dosages[399].std() / np.sqrt(1000)
    noise = rng.normal(size=1000)
    trait = noise + (3.5 - noise @ causal) * causal  # too weak for the genome-wide selection
    genome = GenomeContext(
        InMemoryGenotypes(Calls.from_dosages(dosages)),
        100_000 * np.arange(1, 401),
        WholeGenomeNullFitter(None, 1, Runner()),
    )
    outcome = fit_nulls(trait[:, None]).fitted[0].outcome
    finding = Finding((0, 100), ("additive", "additive"), n_tests=1)
    statuses = [
        InteractionValidator(genome, outcome, None, variants)(finding).get_check("additive").status
        for variants in ([], [399])
    ]
    assert statuses == ["passed", "failed"]
