"""Run lo-siRF for one trait and one screen: grow the forests, evaluate them, and interpret them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.losirf.findings import screen_products, select_findings
from compute.losirf.forest import EncodedSamples, Forest, grow_iterated_forests
from compute.losirf.importance import (
    DecisionPathCounts,
    count_trees_with_sets,
    run_permutation_test,
)
from compute.losirf.inputs import (
    BINARY_TRAIT_THRESHOLD,
    DROPPED,
    BinarizedData,
    LosirfSamples,
    find_allele_flips,
)
from compute.losirf.intersections import (
    CLASS_NAMES,
    MAX_TESTED_SETS,
    SCORE_NAMES,
    CandidateSets,
    RandomIntersectionTrees,
    extend_pairs,
    run_bootstrap_replicate,
    summarize_replicates,
)
from compute.losirf.paths import SignedSet, remove_signs
from compute.losirf.prediction import (
    PREDICTION_CHECK_LEVEL,
    compute_prediction_metrics,
    predict_with_baselines,
)
from compute.losirf.ranking import (
    find_feature_pairs,
    find_representative_features,
    rank_sets,
    summarize_signed_sets,
)
from compute.stats.disclosure import compute_safe_histogram

ITERATED_FOREST_NAME = "lo-siRF"  # the `model` of the last forest in `evaluate_predictions`


@dataclass(frozen=True)
class LosirfParameters:
    """The parameters of lo-siRF.

    Attributes:
        thresholds: The proportions of samples in each tail of a quantitative trait.
        trees: The number of trees per forest.
        iterations: The number of successively reweighted forests.
        bootstraps: The number of outer bootstrap replicates that score the candidate sets.
        permutations: The number of permutations in each test of local stability importance.
        intersection_trees: The search for candidate sets.
        seed: The seed of all random numbers.
    """

    thresholds: Sequence[float] = (0.15, 0.2, 0.25)
    trees: int = 500
    iterations: int = 3
    bootstraps: int = 50
    permutations: int = 10_000
    intersection_trees: RandomIntersectionTrees = field(default_factory=RandomIntersectionTrees)
    seed: int = 1

    def create_rng(self, stage: str, threshold: float, replicate: int = 0) -> np.random.Generator:
        """Return an independent random stream.

        Args:
            stage: The name of the step that uses it.
            threshold: The binarisation threshold.
            replicate: The index of the replicate within the step.
        """
        return create_chunk_rng(self.seed, f"{stage} {threshold}", replicate)


@dataclass(frozen=True)
class ThresholdFit:
    """The forests at one binarisation threshold.

    Attributes:
        threshold: The proportion of samples in each tail.
        data: The classes and the subsets of the samples.
        weights: The feature weights of the last forest, which the outer bootstrap reuses.
        forest: The last forest.
        predictions: The validation scores of the first and the last forest, by model name.
    """

    threshold: float
    data: BinarizedData
    weights: FloatArray
    forest: Forest
    predictions: dict[str, FloatArray]


@dataclass(frozen=True)
class LosirfInterpretation:
    """The loci and sets of loci that the forests use. A column `signed` holds `SignedSet`s.

    Attributes:
        scores: One row per threshold and candidate, as from `summarize_replicates`, with the class
            that it is `enriched_in`.
        tests: One row per threshold and tested set, with mean_low, mean_high, p and z.
        distributions: Histograms of local stability importance, by threshold, set and is_high.
        ranking: The result of `rank_sets`, the `features` that represent each set, and
            `is_finding` from `select_findings`.
        features: One row per feature, with flipped, importance, path_share and
            prioritised: whether its locus is in a selected set, and every threshold uses it.
        feature_pairs: The result of `find_feature_pairs` for the selected sets.
    """

    scores: pd.DataFrame
    tests: pd.DataFrame
    distributions: pd.DataFrame
    ranking: pd.DataFrame
    features: pd.DataFrame
    feature_pairs: pd.DataFrame


@dataclass(frozen=True)
class LosirfFit:
    """The iterated forests of one trait at every threshold (Wang et al., 2025).

    Attributes:
        loci: Each feature's locus index.
        is_flipped: Whether each feature's other allele is counted.
        samples: The trait and the strata.
        parameters: The parameters of the fit and of its interpretation.
        thresholds: The fit at each threshold, in descending order.
    """

    loci: IntArray
    is_flipped: BoolArray
    samples: LosirfSamples
    parameters: LosirfParameters
    thresholds: list[ThresholdFit]

    @classmethod
    def from_features(
        cls,
        features: ByteArray,
        loci: IntArray,
        samples: LosirfSamples,
        parameters: LosirfParameters | None = None,
        runner: Runner | None = None,
        stage: str = "forests",
    ) -> "LosirfFit":
        """Orient the alleles, binarise the trait, and grow the forests.

        Args:
            features: Hard calls of 0, 1 and 2 as uint8, shape (n_features, n_samples).
            loci: Each feature's locus index, from 0.
            samples: The trait in the training and validation sets.
            parameters: The default is `LosirfParameters()`.
            runner: Runs the thresholds in parallel. The default uses every core.
            stage: The prefix of the checkpoint keys, which must differ between fits.

        Raises:
            UntestableError: If a class has too few samples.
        """
        parameters = parameters or LosirfParameters()
        is_flipped = find_allele_flips(features[:, samples.is_training], loci)
        features = np.where(is_flipped[:, None], 2 - features, features)
        order = create_chunk_rng(parameters.seed, "fit rows").permutation(len(samples.values))
        if samples.is_binary:
            thresholds = [BINARY_TRAIT_THRESHOLD]
        else:
            thresholds = sorted(set(parameters.thresholds), reverse=True)
        datasets = [
            (threshold, BinarizedData.from_samples(features, samples, threshold, order))
            for threshold in thresholds
        ]
        fits = (runner or Runner()).map(stage, partial(_fit_threshold, parameters), datasets)
        return cls(loci, is_flipped, samples, parameters, list(fits))

    @property
    def has_inflated_tails(self) -> bool:
        """Whether ties make the tails at some threshold over 25% larger than requested."""
        return any(
            np.mean(fit.data.classes != DROPPED) > 2.5 * fit.threshold for fit in self.thresholds
        )

    def evaluate_predictions(self, *, baselines: bool = True) -> pd.DataFrame:
        """Evaluate each classifier on the validation set.

        Args:
            baselines: Whether to fit and evaluate the lasso, ridge and SVM too.

        Returns:
            One row per threshold and model, with n, accuracy, auroc, auprc and p.
        """
        rows = []
        for fit in self.thresholds:
            validation = fit.data.validation_indices
            is_high, strata = fit.data.classes[validation] == 1, self.samples.strata[validation]
            predictions = dict(fit.predictions)
            if baselines:
                predictions.update(predict_with_baselines(fit.data))
            for name, scores in predictions.items():
                labels = {"threshold": fit.threshold, "model": name, "n": len(validation)}
                rows.append(labels | compute_prediction_metrics(scores, is_high, strata))
        return pd.DataFrame(rows)

    def interpret_forests(
        self, runner: Runner | None = None, stage: str = "bootstraps"
    ) -> LosirfInterpretation:
        """Find, score, test and rank the loci and the sets of loci that the forests use.

        Args:
            runner: Runs the bootstrap replicates in parallel. The default uses every core.
            stage: The prefix of the checkpoint keys, which must differ between fits.
        """
        runner = runner or Runner()
        path_counts = [
            DecisionPathCounts(fit.forest, fit.data.encode_samples(fit.data.selection_indices))
            for fit in self.thresholds
        ]
        scores, results, single_loci = [], [], set()
        for fit, counts in zip(self.thresholds, path_counts, strict=True):
            candidates = self._score_candidates(fit, runner, f"{stage}-{fit.threshold}")
            frequencies = pd.Series(counts.compute_locus_frequencies(self.loci))
            frequent_loci = frequencies.nlargest(MAX_TESTED_SETS).index.tolist()
            single_loci.update(frequent_loci)
            stable_sets = list(candidates["signed"][candidates["is_stable"]])
            scores.append(candidates.assign(threshold=fit.threshold))
            results.append(self._test_sets(fit, [*zip(frequent_loci), *stable_sets]))
        recurrent_sets = set.intersection(*(set(rows["signed"]) for rows in scores))
        features = self._summarize_features(path_counts)
        choose_features = partial(
            find_representative_features,
            loci=self.loci,
            feature_frequencies=features["path_share"].to_numpy(),
            path_counts=path_counts,
        )
        results += self._test_extended_pairs(
            pd.concat(set_tests for set_tests, _ in results),
            recurrent_sets,
            sorted(single_loci),
            choose_features,
        )
        tests, distributions = (
            pd.concat(frames, ignore_index=True) for frames in zip(*results, strict=True)
        )

        ranking = rank_sets(tests, len(self.thresholds))
        ranking["features"] = choose_features(list(ranking["loci"]))
        ranking["is_finding"] = select_findings(
            ranking, self.thresholds[0].data.features, self.samples
        )
        selected_sets = list(ranking["loci"][ranking["selected"]])
        is_selected = np.isin(self.loci, list(chain.from_iterable(selected_sets)))
        features["prioritised"] = features.pop("is_always_used") & is_selected
        feature_pairs = find_feature_pairs(selected_sets, self.loci, path_counts)
        return LosirfInterpretation(
            pd.concat(scores, ignore_index=True),
            tests,
            distributions,
            ranking,
            features,
            feature_pairs,
        )

    def _test_extended_pairs(
        self,
        tests: pd.DataFrame,
        recurrent_sets: set[SignedSet],
        single_loci: list[int],
        choose_features: Callable[[list[tuple[int, ...]]], list[tuple[int, ...]]],
    ) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """Add `single_loci` to the pairs that `tests` select or `recurrent_sets` has, and test.

        A bootstrap replicate has fewer samples than the last forests, so it can miss every pair of
        a triple that those forests find at all thresholds. An associated pair plus any null locus
        passes the permutation test, so a triple must first pass `screen_products`.
        """
        selected = summarize_signed_sets(tests, len(self.thresholds)).query("selected")
        pairs = [pair for pair in recurrent_sets.union(selected["signed"]) if len(pair) == 2]
        forests = [fit.forest for fit in self.thresholds]
        triples = extend_pairs(pairs, single_loci, forests, self.loci)
        feature_sets = choose_features(list(map(remove_signs, triples)))
        has_product = screen_products(feature_sets, self.thresholds[0].data.features, self.samples)
        triples, results = list(compress(triples, has_product)), []
        for fit in self.thresholds:
            tested = set(tests["signed"][tests["threshold"] == fit.threshold])
            if untested := [triple for triple in triples if triple not in tested]:
                results.append(self._test_sets(fit, untested))
        return results

    def _summarize_features(self, path_counts: list[DecisionPathCounts]) -> pd.DataFrame:
        single_features = [(feature,) for feature in range(len(self.loci))]
        frequencies = [
            counts.compute_feature_frequencies(single_features) for counts in path_counts
        ]
        importance = np.sum([fit.forest.importance for fit in self.thresholds], axis=0)
        return pd.DataFrame(
            {
                "flipped": self.is_flipped,
                "importance": importance / (importance.sum() or 1),
                "path_share": np.mean(frequencies, axis=0),
                "is_always_used": np.min(frequencies, axis=0) > 0,
            }
        )

    def _score_candidates(self, fit: ThresholdFit, runner: Runner, stage: str) -> pd.DataFrame:
        """Search the last forest for candidate sets, and score them in the outer bootstrap."""
        parameters = self.parameters
        rng = parameters.create_rng("search", fit.threshold)
        sets = parameters.intersection_trees.find_candidates(fit.forest, self.loci, rng)
        if not sets:
            no_replicates = np.empty((0, 0, len(SCORE_NAMES) + 1))
            return summarize_replicates([], no_replicates).assign(enriched_in="")
        candidates = CandidateSets.from_sets(sets, fit.forest, self.loci)
        run_replicate = partial(
            _run_seeded_replicate,
            fit.data.encode_samples(fit.data.fit_indices),
            self.loci,
            fit.weights,
            candidates,
            parameters,
            fit.threshold,
        )
        replicates = runner.map(stage, run_replicate, range(parameters.bootstraps))
        summary = summarize_replicates(sets, np.array(list(replicates)))
        return summary.assign(enriched_in=np.array(CLASS_NAMES)[candidates.classes])

    def _test_sets(
        self, fit: ThresholdFit, sets: list[SignedSet]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return each set's permutation test in the validation set, and its histograms."""
        parameters, validation = self.parameters, fit.data.validation_indices
        samples = fit.data.encode_samples(validation)
        tree_counts = count_trees_with_sets(fit.forest, self.loci, sets, samples)
        rng = parameters.create_rng("shuffles", fit.threshold)
        tests = run_permutation_test(
            tree_counts,
            samples.is_high,
            self.samples.strata[validation],
            parameters.permutations,
            rng,
        ).assign(signed=sets, threshold=fit.threshold)

        histograms = []
        for is_high, mean_column in ((False, "mean_low"), (True, "mean_high")):
            importance = tree_counts[samples.is_high == is_high] / parameters.trees
            tests[mean_column] = importance.mean(axis=0)
            for set_index, values in enumerate(importance.T):
                histogram = compute_safe_histogram(values, ceiling=1)
                histograms.append(histogram.assign(is_high=is_high, set=set_index))
        return tests, pd.concat(histograms).join(tests[["signed", "threshold"]], on="set")


def passes_prediction_check(metrics: pd.DataFrame, n_screens: int = 1) -> bool:
    """Return whether the last forest predicts better than chance at every threshold.

    Args:
        metrics: The result of `LosirfFit.evaluate_predictions`.
        n_screens: The number of screen sizes that were tried, for the Bonferroni correction.
    """
    max_p = metrics["p"][metrics["model"] == ITERATED_FOREST_NAME].max()
    return bool(max_p <= PREDICTION_CHECK_LEVEL / n_screens)


def compare_with_baselines(metrics: pd.DataFrame) -> dict[str, object]:
    """Name the baseline with the highest mean AUROC, and say whether the last forest exceeds it.

    Args:
        metrics: The result of `LosirfFit.evaluate_predictions`.
    """
    aurocs = metrics.groupby("model")["auroc"].mean()
    baselines = aurocs.drop(ITERATED_FOREST_NAME)
    return {
        "best_baseline": baselines.idxmax(),
        "baseline_auroc": baselines.max(),
        "beats_baselines": bool(aurocs[ITERATED_FOREST_NAME] > baselines.max()),
    }


def _fit_threshold(
    parameters: LosirfParameters, dataset: tuple[float, BinarizedData]
) -> ThresholdFit:
    threshold, data = dataset
    training = data.encode_samples(data.fit_indices)
    validation = data.encode_samples(data.validation_indices)
    rng = parameters.create_rng("forests", threshold)
    first_forest, weights, last_forest = grow_iterated_forests(
        training, parameters.iterations, parameters.trees, rng
    )
    base_rate = training.is_high.mean()
    predictions = {
        ITERATED_FOREST_NAME: last_forest.predict_probability(validation) - base_rate,
        "forest": first_forest.predict_probability(validation) - base_rate,
    }
    return ThresholdFit(threshold, data, weights, last_forest, predictions)


def _run_seeded_replicate(
    samples: EncodedSamples,
    loci: IntArray,
    weights: FloatArray,
    candidates: CandidateSets,
    parameters: LosirfParameters,
    threshold: float,
    replicate: int,
) -> FloatArray:
    rng = parameters.create_rng("bootstrap", threshold, replicate)
    return run_bootstrap_replicate(
        samples, loci, weights, candidates, parameters.trees, parameters.intersection_trees, rng
    )
