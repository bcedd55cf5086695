"""Turn eQTeL's posterior into table rows.

An eeSNP is a variant whose posterior inclusion probability (PIP) exceeds `MIN_EESNP_PIP`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.chunks import create_chunk_rng
from compute.eqtel.annotation import AnnotatedGenes
from compute.eqtel.mapping import MIN_LEAD_PIP
from compute.eqtel.model import FineMappedGene
from compute.eqtel.prediction import compute_held_out_r2
from compute.eqtel.prior import FeatureWeights
from compute.stats.covariates import residualize
from compute.stats.disclosure import compute_genotype_means
from compute.stats.mcmc import summarize_draws
from pipelines.analyses.eqtel.cis_data import CisData
from pipelines.analyses.verdicts.terms import format_genotype
from pipelines.framework.tables import RowsByTable
from warehouse.schema.eqtel import CredibleSets, Eesnps, EqtelCells

MIN_EESNP_PIP = 0.5


def tabulate_weights(weights: FeatureWeights, genes: AnnotatedGenes) -> pd.DataFrame:
    """Return the rows of `eqtel_weights`: one per feature, and one per track.

    A track's row is the sum of the weights of its two windows. The windows overlap, so the sum is
    estimated far more precisely than either weight.

    Args:
        weights: The posterior draws, with the intercept first.
        genes: Names the features.
    """
    variant_features, pair_features = genes.compute_named_features(0)
    tracks = list(genes.tracks)
    variant_draws = weights.draws[..., 1 : 1 + len(variant_features)]
    track_draws = variant_draws[..., 0::2] + variant_draws[..., 1::2]
    names_by_kind = {
        "intercept": ["intercept"],
        "regulatory": list(variant_features),
        "interaction": list(pair_features),
        "track": tracks,
    }
    rows = pd.DataFrame(
        [(name, kind) for kind, names in names_by_kind.items() for name in names],
        columns=["feature", "kind"],
    )
    rows["scale"] = [1, *weights.scale, *np.full(len(tracks), np.nan)]
    summary = summarize_draws(np.dstack([weights.draws, track_draws]))
    return rows.join(summary.rename(columns={"mean": "weight"}))


@dataclass(frozen=True)
class GeneReport:
    """What is published about one fine-mapped gene.

    Attributes:
        rows: Its rows of `eesnps`, `credible_sets` and `eqtel_cells`.
        summary: Its row of `eqtel_genes`, without the cross-validation.
        held_out_r2: The result of `compute_held_out_r2`, if the gene is cross-validated.
    """

    rows: RowsByTable
    summary: dict[str, float]
    held_out_r2: FloatArray | None


@dataclass(frozen=True)
class GeneReporter:
    """Summarises a fine-mapped gene in the worker that sampled it.

    Attributes:
        data: The tested genes and variants.
        cross_validated_genes: The indices of the genes to cross-validate.
        seed: Seeds the cross-validation.
    """

    data: CisData
    cross_validated_genes: set[int]
    seed: int

    def report_gene(self, gene: FineMappedGene) -> GeneReport:
        """Find the credible sets of `gene`, and tabulate its variants and its convergence."""
        posterior = gene.posterior
        credible_sets = gene.regression.find_credible_sets(posterior)
        set_numbers = np.full(len(gene.prior), np.nan)
        for set_number, (members, _) in enumerate(credible_sets, start=1):
            set_numbers[members] = set_number
        potential, regulatory_potential, interaction_potential = gene.potentials
        effects = gene.regression.compute_effects(posterior)
        variants = self.data.variants.iloc[gene.variants].assign(
            posterior_beta=effects.mean_if_causal * gene.regression.effect_scale,
            pip=posterior.pip,
            credible_set=set_numbers,
            is_eesnp=posterior.pip > MIN_EESNP_PIP,
            prior=gene.prior,
            potential=potential,
            regulatory_potential=regulatory_potential,
            interaction_potential=interaction_potential,
        )
        lead_indices = [int(members[0]) for members, _ in credible_sets]
        set_columns = {
            "credible_set": range(1, len(credible_sets) + 1),
            "variant": list(variants["variant"].iloc[lead_indices]),
            "n_variants": [len(members) for members, _ in credible_sets],
            "coverage": [coverage for _, coverage in credible_sets],
        }
        top_variants = variants.iloc[lead_indices or [int(posterior.pip.argmax())]]
        rows: RowsByTable = {
            Eesnps: variants[(posterior.pip > MIN_LEAD_PIP) | (set_numbers > 0)],
            CredibleSets: pd.DataFrame(set_columns),
            EqtelCells: self._tabulate_genotype_means(gene.gene, top_variants),
        }
        summary = {
            "n_causal": posterior.pip.sum(),
            "n_sets": len(credible_sets),
            "n_eesnps": variants["is_eesnp"].sum(),
            "eesnp_r2": gene.regression.compute_joint_r2(np.flatnonzero(variants["is_eesnp"])),
            "posterior_r2": effects.r2,
            "n_sweeps": posterior.n_sweeps,
            "rhat": posterior.rhat,
            "pip_error": posterior.pip_error,
            "converged": posterior.converged,
        }
        held_out_r2 = None
        if gene.gene in self.cross_validated_genes:
            rng = create_chunk_rng(self.seed, "folds", gene.gene)
            held_out_r2 = compute_held_out_r2(gene.regression, gene.prior, rng)
        return GeneReport(rows, summary, held_out_r2)

    def _tabulate_genotype_means(self, gene_index: int, variants: pd.DataFrame) -> pd.DataFrame:
        cis = self.data.cis
        cells = compute_genotype_means(
            cis.read_dosages(variants.index.to_numpy()),
            residualize(cis.expression[gene_index], cis.residualizer.basis),
            [(index,) for index in range(len(variants))],
        )
        records = variants.to_dict("records")
        cell_variants = [records[index] for index in cells["set"]]
        dosages = cells["genotypes"].str[0]
        genotypes = [
            format_genotype(variant, dosage, cis.source.ploidy)
            for variant, dosage in zip(cell_variants, dosages, strict=True)
        ]
        variant_ids = [variant["variant"] for variant in cell_variants]
        return cells.assign(variant=variant_ids, dosage=dosages, genotype=genotypes)
