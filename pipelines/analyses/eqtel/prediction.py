"""Predict expression in a second study from the eeSNPs, and from as many lasso variants."""

import numpy as np
import pandas as pd
import scipy

from compute.eqtel.prediction import correlate_prediction, fit_joint_effects, fit_lasso_effects
from compute.genome.alleles import align_alleles
from pipelines.analyses.eqtel.cis_data import CisData


def predict_expression(
    discovery: CisData, replication: CisData, eesnps: pd.DataFrame, variant_key: list[str]
) -> pd.DataFrame:
    """Return the rows of `eqtel_predictions`, without `other_study`.

    Args:
        discovery: The study that gives the effects.
        replication: The study whose expression is predicted.
        eesnps: The discovery study's rows of `eesnps` that are eeSNPs.
        variant_key: The columns by which the studies' variants match.
    """
    genes = discovery.genes["gene"]
    genes = genes[genes.isin(eesnps["gene"]) & genes.isin(replication.genes["gene"])]
    eesnps_by_gene = eesnps.groupby("gene")["variant"]
    windows = discovery.iter_regressions(genes), replication.iter_regressions(genes)
    rows = []
    for gene, source, target in zip(genes, *windows, strict=True):
        shared = match_tested_variants(source.variants, target.variants, variant_key)
        source_rows = shared["discovery"].to_numpy()
        is_eesnp = source.variants["variant"].isin(eesnps_by_gene.get_group(gene)).to_numpy()
        if eesnp_count := int(is_eesnp[source_rows].sum()):
            # Posterior effects are conditional on causal variants that need not be eeSNPs.
            effects = fit_joint_effects(source.regression, source_rows, is_eesnp[source_rows])
            lasso_effects = fit_lasso_effects(source.regression, source_rows, eesnp_count)
            target_rows, sign = shared["replication"].to_numpy(), shared["sign"].to_numpy()
            r, lasso_r = (
                correlate_prediction(target.regression, target_rows, sign * values)
                for values in (effects, lasso_effects)
            )
            rows.append((gene, eesnp_count, r, lasso_r))
    return pd.DataFrame(rows, columns=["gene", "n_eesnps", "r", "lasso_r"])


def match_tested_variants(
    discovery: pd.DataFrame, replication: pd.DataFrame, key: list[str]
) -> pd.DataFrame:
    """Match the rows of two tables of variants that have the same `key` and the same alleles.

    Returns:
        One row per match: its row numbers in `discovery` and in `replication`, and a `sign` that
        is -1 if their effect alleles differ.
    """
    matches = (
        discovery[key]
        .assign(discovery=np.arange(len(discovery)))
        .merge(replication[key].assign(replication=np.arange(len(replication))))
    )
    alignment = align_alleles(
        discovery.iloc[matches["discovery"]].reset_index(drop=True),
        replication.iloc[matches["replication"]].reset_index(drop=True),
    )
    matches["sign"] = alignment["sign"]
    return matches[matches["sign"] != 0]


def summarize_predictions(predictions: pd.DataFrame) -> dict[str, object]:
    """Return the row of `eqtel_validations` that compares the methods in `predictions`."""
    differences = (predictions["r"] - predictions["lasso_r"]).round(6)
    differences = differences[differences != 0]
    return {
        "validation": "prediction",
        "n": len(predictions),
        "value": predictions["r"].mean(),
        "control": predictions["lasso_r"].mean(),
        "p": scipy.stats.wilcoxon(differences, alternative="greater").pvalue
        if len(differences)
        else 1.0,
    }
