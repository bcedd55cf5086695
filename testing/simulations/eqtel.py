"""The simulation of the eQTeL paper, applied to any genotypes."""

from dataclasses import dataclass

import numpy as np

from compute.eqtel.mapping import GeneRegression
from compute.eqtel.model import EqtelModel
from compute.eqtel.prior import GeneFeatures

N_FEATURES = 7


@dataclass(frozen=True)
class SimulatedGenes:
    """A `GeneSource` in which each gene has its own window, regulators and features.

    Attributes:
        x: The centred dosages in uncorrelated coordinates, shape (n_variants, n_samples - 1).
        starts: The first variant of each gene's window.
        y: The expression in the same coordinates, shape (n_genes, n_samples - 1).
        features: Shape (n_genes, window_size, n_features).
        causal: Whether each variant is causal, shape (n_genes, window_size).
    """

    x: np.ndarray
    starts: np.ndarray
    y: np.ndarray
    features: np.ndarray
    causal: np.ndarray

    @classmethod
    def simulate(cls, rng, dosages, n_genes, window_size, feature_shift):
        """Give each gene 1 + Poisson(1) causal variants that explain 10% to 40% of its variance.

        About 1% of the variants are regulators, and these include the causal variants.

        Args:
            rng: The random generator.
            dosages: Shape (n_variants, n_samples).
            n_genes: The number of genes.
            window_size: The number of variants per gene.
            feature_shift: The mean of each feature among regulators, in SDs.
        """
        n_variants, n_samples = dosages.shape
        contrasts = np.linalg.qr(np.ones((n_samples, 1)), "complete")[0][:, 1:]
        residual_dosages = (dosages @ contrasts).astype(np.float32)
        starts = np.sort(rng.integers(n_variants - window_size + 1, size=n_genes))
        is_causal, is_regulator = np.zeros((2, n_genes, window_size), bool)
        expression = []
        for gene, start in enumerate(starts):
            n_causal = 1 + rng.poisson(1)
            n_regulators = max(round(window_size / 100), n_causal)
            regulators = rng.choice(window_size, n_regulators, replace=False)
            is_regulator[gene, regulators] = True
            is_causal[gene, regulators[:n_causal]] = True
            genetic = rng.normal(size=n_causal) @ residual_dosages[start + regulators[:n_causal]]
            heritability = rng.uniform(0.1, 0.4)
            noise = np.sqrt(1 - heritability) * rng.normal(size=n_samples - 1)
            expression.append(np.sqrt(heritability) * genetic / genetic.std() + noise)
        features = rng.normal(size=(n_genes, window_size, N_FEATURES))
        features = (features + feature_shift * is_regulator[..., None]).astype(np.float32)
        return cls(residual_dosages, starts, np.array(expression), features, is_causal)

    @property
    def window_size(self):
        """The number of variants per gene."""
        return self.causal.shape[1]

    def compute_features(self, gene):
        """Return a gene's variant features. There are no pair features.

        Args:
            gene: The gene's index.
        """
        variants = gene * self.window_size + np.arange(self.window_size)
        pair_features = np.empty((self.window_size, 0), np.float32)
        return GeneFeatures(variants, self.features[gene], pair_features)

    def iterate_regressions(self, genes):
        """Yield each gene's regression data.

        Args:
            genes: Gene indices.
        """
        for gene in genes:
            window = slice(self.starts[gene], self.starts[gene] + self.window_size)
            yield GeneRegression.from_residuals(self.x[window], self.y[gene])

    def fit_model(self, runner=None):
        """Return the fitted model, and each gene's posterior and credible sets.

        Args:
            runner: Runs the genes. The default uses every core.
        """
        genes = range(len(self.y))
        model = EqtelModel.fit_prior(self, genes, runner=runner)
        return model, list(model.fine_map_genes(genes, _summarize_gene, runner))


def _summarize_gene(gene):
    return gene.posterior, gene.regression.find_credible_sets(gene.posterior)


def compute_precision_at_recall(scores, is_causal, recall=0.4):
    """Return the precision of a ranking of variants. Tied scores are put in random order.

    Args:
        scores: Higher values rank first.
        is_causal: The truth, with the shape of `scores`.
        recall: One or more proportions of the causal variants to recover.
    """
    tie_breakers = np.random.default_rng(0).random(scores.size)
    order = np.lexsort([tie_breakers, -scores.ravel()])
    true_positives = np.cumsum(is_causal.ravel()[order])
    precisions = true_positives / np.arange(1, scores.size + 1)
    return precisions[np.searchsorted(true_positives, recall * is_causal.sum())]
