"""Labels of quality control (QC) results, for the study page and the report."""

import pandas as pd

# The titles of the x and y axes, by `qc_histograms.measure`.
QC_AXIS_TITLES = {
    "maf": ("Minor allele frequency", "Variants"),
    "variant_call_rate": ("Call rate per variant", "Variants"),
    "sample_call_rate": ("Call rate per sample", "Samples"),
}


def format_component_titles(components: pd.DataFrame, pc: int) -> list[str]:
    """Return the axis titles of two consecutive principal components (PCs).

    Args:
        components: The result of `PRINCIPAL_COMPONENTS`.
        pc: The 1-based number of the first.
    """
    variance_explained = components.set_index("pc")["explained"]
    return [f"PC{number} ({variance_explained[number]:.1%})" for number in (pc, pc + 1)]


def tabulate_variant_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the result `counts` of `VARIANT_COUNTS`, with `input`, `outcome` and `variants`."""
    drop_reasons = "Dropped: " + counts["outcome"].str.replace("`", "")
    return counts.assign(
        input=counts["trait"].mask(counts["source"] == "genotypes", "genotypes"),
        outcome=drop_reasons.mask(counts["outcome"] == "kept", "Kept"),
        variants=counts["n"],
    )
