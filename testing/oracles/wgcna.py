"""R's WGCNA, as a reference for the tests and the benchmarks."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

_SCRIPT = """
suppressMessages(library(WGCNA))
arguments <- commandArgs(TRUE)
power <- as.integer(arguments[2]); type <- arguments[3]
x <- matrix(readBin("x", "double", file.size("x") / 8), as.integer(arguments[1]))
seconds <- system.time({
    fits <- pickSoftThreshold(x, powerVector = 1:20, networkType = type)$fitIndices
    a <- adjacency(x, power = power, type = type)
    tom <- TOMsimilarity(a, verbose = 0)
    tree <- fastcluster::hclust(as.dist(1 - tom), "average")
    cut <- cutreeDynamic(tree, distM = 1 - tom, deepSplit = 2,
                         pamRespectsDendro = FALSE, minClusterSize = 30)
    merged <- mergeCloseModules(x, cut, cutHeight = 0.25, verbose = 0)$colors
})[["elapsed"]]
results <- list(seconds = seconds, fits = -sign(fits$slope) * fits$SFT.R.sq,
              cut = cut, merged = merged)
if (ncol(x) < 5000) results <- c(results, list(adjacency = a, overlap = tom))
for (name in names(results)) writeBin(as.double(results[[name]]), paste0(name, ".out"))
"""


def run_wgcna(values, power, *, signed=False):
    """Run WGCNA's standard workflow.

    Args:
        values: Expression, shape (n_genes, n_samples).
        power: The soft-thresholding power.
        signed: Whether the network is signed.

    Returns:
        Flat arrays by name: `seconds`, the scale-free `fits`, and the module labels `cut` and
        `merged`. With under 5,000 genes, also the `adjacency` and `overlap` matrices.
    """
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        np.asarray(values, float).tofile(directory / "x")
        (directory / "run.R").write_text(_SCRIPT)
        arguments = [str(values.shape[1]), str(power), "signed" if signed else "unsigned"]
        subprocess.run(
            ["Rscript", "run.R", *arguments], cwd=directory, check=True, capture_output=True
        )
        return {path.stem: np.fromfile(path) for path in directory.glob("*.out")}
