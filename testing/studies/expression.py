"""Write an expression study from arrays."""

import numpy as np
import pandas as pd

from pipelines.demo.plink_writer import write_bed


def write_expression_study(lab, key, variants, dosages, expression, **eqtel):
    """Write a study whose genes start at evenly spaced variants, and return its sample IDs.

    Args:
        lab: The workspace.
        key: The study's key, which also names its files.
        variants: Has `marker`, `chrom`, `pos`, `effect_allele` and `other_allele`.
        dosages: Hard calls, shape (n_variants, n_samples), with NaN for a missing call.
        expression: Shape (n_genes, n_samples). The genes are named G0, G1 and so on.
        **eqtel: Further keys of the `eqtel:` section.
    """
    sample_ids = pd.Index([f"{key}{index}" for index in range(dosages.shape[1])], name="sample")
    write_bed(lab.studies_directory / key, variants, sample_ids, [dosages])
    gene_numbers = np.arange(len(expression))
    sites = variants.iloc[(2 * gene_numbers + 1) * len(variants) // (2 * len(expression))]
    genes = pd.DataFrame(
        {
            "#chr": sites["chrom"].to_numpy(),
            "start": sites["pos"].to_numpy() - 1,
            "end": sites["pos"].to_numpy(),
            "gene_id": [f"G{number}" for number in gene_numbers],
        }
    )
    genes.join(pd.DataFrame(expression, columns=sample_ids)).to_csv(
        lab.studies_directory / f"{key}_expression.bed", sep="\t", index=False
    )
    section = {"expression": f"{key}_expression.bed", "cross_validate": 0}
    lab.write_study(key, genotypes=f"{key}.bed", eqtel=section | eqtel)
    return sample_ids
