"""Grow a forest with R's ranger, as a reference for the tests and the benchmarks."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

_SCRIPT = """
suppressMessages(library(ranger))
arguments <- as.integer(commandArgs(TRUE))
w <- scan("weights", quiet = TRUE)
y <- factor(scan("classes", quiet = TRUE))
x <- matrix(as.integer(readBin("features", "raw", length(w) * length(y))), length(y))
colnames(x) <- paste0("v", seq_along(w))
weights <- if (all(w == w[1])) NULL else w / sum(w)
timing <- system.time(forest <- ranger(
  x = x, y = y, num.trees = arguments[1], importance = "impurity", num.threads = 1, seed = 1,
  split.select.weights = weights, verbose = FALSE
))
leaves <- mean(sapply(forest$forest$split.values, length) + 1) / 2
cat(timing[[1]] + timing[[2]], leaves, forest$prediction.error, forest$variable.importance)
"""


def run_ranger(features, is_high, weights, n_trees, rscript="Rscript"):
    """Grow a classification forest on one thread.

    Args:
        features: Values of 0, 1 and 2, shape (n_features, n_samples).
        is_high: Each sample's class.
        weights: Each feature's sampling weight.
        n_trees: The number of trees.
        rscript: The path of an `Rscript` that has the package ranger.

    Returns:
        The CPU seconds, the mean number of leaves per tree, the out-of-bag error, and each
        feature's impurity importance.
    """
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        features.astype(np.uint8).tofile(directory / "features")
        np.savetxt(directory / "classes", is_high, "%d")
        np.savetxt(directory / "weights", weights)
        (directory / "grow.R").write_text(_SCRIPT)
        output = subprocess.check_output([rscript, "grow.R", str(n_trees)], cwd=directory)
    cpu_seconds, mean_leaf_count, out_of_bag_error, *importance = map(float, output.split())
    return cpu_seconds, mean_leaf_count, out_of_bag_error, np.array(importance)
