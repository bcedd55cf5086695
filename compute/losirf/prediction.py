"""The prediction check: test a classifier against chance, and fit baseline classifiers.

scikit-learn is imported inside the functions, because importing it takes about a second.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.blocks import thin_evenly
from compute.losirf.inputs import BinarizedData

PREDICTION_CHECK_LEVEL = 0.05
MAX_SVM_SAMPLES = 6000  # the kernel matrix has the square of this many elements
MAX_LINEAR_MODEL_GENOTYPES = 30_000_000
_SVM_PREDICTION_BATCH_SIZE = 2000
# Grids of scikit-learn's inverse penalty C.
_LASSO_C_MULTIPLES = (1.5, 2.5, 4, 7)  # of the smallest C at which a variant enters the model
_RIDGE_C_MULTIPLES = (0.01, 0.1, 1, 10)  # of 1 / n_features


def compute_prediction_metrics(
    scores: FloatArray, is_high: BoolArray, strata: IntArray
) -> dict[str, float]:
    """Return the balanced accuracy, the AUROC, the average precision and the p against chance.

    Args:
        scores: Each sample's score. A positive score predicts the high class.
        is_high: Whether each sample is in the high class.
        strata: Each sample's stratum, which only the p-value uses.
    """
    from sklearn import metrics

    return {
        "accuracy": metrics.balanced_accuracy_score(is_high, scores > 0),
        "auroc": metrics.roc_auc_score(is_high, scores),
        "auprc": metrics.average_precision_score(is_high, scores),
        "p": run_van_elteren_test(scores, is_high, strata),
    }


def run_van_elteren_test(scores: FloatArray, is_high: BoolArray, strata: IntArray) -> float:
    """Return the one-sided p that the high class has higher scores, by a stratified rank test.

    Scores are ranked within strata, so differences between strata do not contribute.

    Args:
        scores: Each sample's score.
        is_high: Whether each sample is in the high class.
        strata: Each sample's stratum.
    """
    samples = pd.DataFrame({"score": scores, "high": is_high.astype(float)})
    stratum_size = samples.groupby(strata)["score"].transform("size")
    samples["score"] = samples.groupby(strata)["score"].rank() / (stratum_size + 1)
    centered = samples - samples.groupby(strata).transform("mean")
    ss_products = (centered**2).groupby(strata).sum().prod(axis=1)
    variance = (ss_products / (stratum_size.groupby(strata).first() - 1).clip(lower=1)).sum()
    if variance < 1e-12:
        return 1.0
    return float(special.ndtr(-centered.prod(axis=1).sum() / np.sqrt(variance)))


def predict_with_baselines(data: BinarizedData) -> Iterator[tuple[str, FloatArray]]:
    """Yield the name and the validation scores of the lasso, ridge and radial-kernel SVM.

    Penalties are chosen by AUROC on the selection samples. This is not thread-safe, because
    liblinear's random state is global to the process.

    Args:
        data: The features, the classes and the subsets of the samples.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    n_features = len(data.features)
    max_samples = MAX_LINEAR_MODEL_GENOTYPES // n_features
    fit_indices = _thin_by_class(data.fit_indices, data.classes, max_samples)
    training, selection, validation = _standardize_subsets(data, fit_indices)
    labels, selection_labels = data.classes[fit_indices], data.classes[data.selection_indices]

    mean_differences = training[labels == 1].mean(axis=0) - training[labels == 0].mean(axis=0)
    max_gradient = np.abs(mean_differences).max() * len(labels) / 4
    lasso_options = {"l1_ratio": 1, "solver": "liblinear", "random_state": 1}
    grids = {
        "lasso": [
            {"C": multiple / max(max_gradient, 1), **lasso_options}
            for multiple in _LASSO_C_MULTIPLES
        ],
        "ridge": [
            {"C": multiple / n_features, "max_iter": 1000} for multiple in _RIDGE_C_MULTIPLES
        ],
    }
    for name, grid in grids.items():
        models = [
            LogisticRegression(class_weight="balanced", tol=1e-3, **options).fit(training, labels)
            for options in grid
        ]
        aurocs = [
            roc_auc_score(selection_labels, model.decision_function(selection)) for model in models
        ]
        yield name, models[np.argmax(aurocs)].decision_function(validation)
    yield "svm", _predict_with_svm(training, labels, validation)


def _standardize_subsets(data: BinarizedData, fit_indices: IntArray) -> list[np.ndarray]:
    """Return the fit, selection and validation features, each of shape (n_samples, n_features).

    They are standardised with the moments of the fit samples. A constant feature becomes zero.
    """
    fit_features = data.features[:, fit_indices]
    mean, sd = fit_features.mean(axis=1), fit_features.std(axis=1).clip(1e-9)
    is_variable = sd > 1e-9
    return [
        ((data.features[:, indices].T - mean) / sd * is_variable).astype(np.float32)
        for indices in (fit_indices, data.selection_indices, data.validation_indices)
    ]


def _predict_with_svm(training: np.ndarray, labels: IntArray, validation: np.ndarray) -> FloatArray:
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    subset = _thin_by_class(np.arange(len(labels)), labels, MAX_SVM_SAMPLES)
    training = training[subset]
    svm = SVC(kernel="precomputed", class_weight="balanced")
    svm.fit(rbf_kernel(training), labels[subset])
    batches = np.array_split(validation, len(validation) // _SVM_PREDICTION_BATCH_SIZE + 1)
    return np.concatenate([svm.decision_function(rbf_kernel(batch, training)) for batch in batches])


def _thin_by_class(sample_indices: IntArray, classes: IntArray, max_samples: int) -> IntArray:
    """If there are over `max_samples` samples, keep at most half that many of each class."""
    if len(sample_indices) <= max_samples:
        return sample_indices
    labels = classes[sample_indices]
    return np.concatenate(
        [sample_indices[thin_evenly(labels == label, max_samples // 2)] for label in (0, 1)]
    )
