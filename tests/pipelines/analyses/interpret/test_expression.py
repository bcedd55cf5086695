"""The choice of a co-expression network's genes."""

import numpy as np
import pandas as pd

from pipelines.analyses.interpret.expression import read_expression_by_condition
from pipelines.analyses.interpret.settings import CoexpressionSection


def test_the_genes_of_named_pairs_are_kept_beyond_max_genes(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 30)) * 2.0 ** -np.arange(40)[:, None]
    genes = pd.Index([f"G{index}" for index in range(40)], name="gene")
    pd.DataFrame(values, genes).add_prefix("s").to_csv(tmp_path / "heart.csv")
    settings = CoexpressionSection(expression="heart.csv", max_genes=20, pairs=[("g0", "g35")])
    (matrix,) = read_expression_by_condition(settings, tmp_path)[0].values()
    assert list(matrix.index) == [*genes[:20], "G35"]
