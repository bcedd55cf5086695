"""The headers and number formats of table columns, for pages, downloads and the report."""

import re
from collections.abc import Mapping

from dashboard.core.specs import ColumnLabel

# Columns that several views show. A view registers the labels that only it needs.
SHARED_COLUMN_LABELS = {
    "title": ColumnLabel("Study"),
    "other_study": ColumnLabel("Other study"),
    "effect_unit": ColumnLabel("Unit of beta"),
    "variant": ColumnLabel("Variant"),
    "term": ColumnLabel("Term"),
    "lead_variant": ColumnLabel("Lead variant"),
    "chrom": ColumnLabel("Chr"),
    "pos": ColumnLabel("Position", "localized"),
    "first_pos": ColumnLabel("First position", "localized"),
    "last_pos": ColumnLabel("Last position", "localized"),
    "replication": ColumnLabel("Replicated in"),
    "failed_replication": ColumnLabel("Failed in"),
    "fine_mapping": ColumnLabel("Fine-mapping"),
    "run_id": ColumnLabel("Run ID"),
    "interaction_id": ColumnLabel("Interaction ID"),
    "position_cm": ColumnLabel("cM", "%.2f"),
    "eaf": ColumnLabel("EAF", "%.3f"),
    "n": ColumnLabel("n", "localized"),
    "n_variants": ColumnLabel("Variants", "%.0f"),
    "n_loci": ColumnLabel("Loci", "localized"),
    "n_traits": ColumnLabel("Traits", "%d"),
    "n_significant": ColumnLabel("Significant variants", "localized"),
    "n_supported": ColumnLabel("Supported", "%d"),
    "n_held_out": ColumnLabel("Held-out samples", "localized"),
    "rank": ColumnLabel("Rank", "%d"),
    "mean": ColumnLabel("Mean", "%.3g"),
    "sd": ColumnLabel("SD", "%.2g"),
    "beta": ColumnLabel("Beta", "%.3g"),
    "estimate": ColumnLabel("Estimate", "%.3g"),
    "se": ColumnLabel("SE", "%.2g"),
    "raw_beta": ColumnLabel("Beta, untransformed", "%.3g"),
    "raw_se": ColumnLabel("SE, untransformed", "%.2g"),
    "ci_low": ColumnLabel("95% CI, lower", "%.3g"),
    "ci_high": ColumnLabel("95% CI, upper", "%.3g"),
    "z": ColumnLabel("z", "%.2f"),
    "p": ColumnLabel("p", "%.2g"),
    "neglog10p": ColumnLabel("−log₁₀ p", "%.2f"),
    "fdr": ColumnLabel("FDR", "%.2g"),
    "threshold": ColumnLabel("p threshold", "%.0e"),
    "power": ColumnLabel("Power", "%.2f"),
    "r2": ColumnLabel("R²", "%.3f"),
    "h2": ColumnLabel("h²", "%.3f"),
    "rhat": ColumnLabel("R-hat", "%.3f"),
}


def get_column_label(name: str, labels: Mapping[str, ColumnLabel]) -> ColumnLabel:
    """Return a column's label. A column without one is headed by its name, in words.

    Args:
        name: The column's name. A qualifier after a comma, as in `p, 20%`, is appended to the
            header of the name before it.
        labels: The labels by column name.
    """
    base_name, comma, qualifier = name.partition(",")
    default_header = re.sub("^n_", "number of ", base_name).replace("_", " ").capitalize()
    if base_name.endswith("_neglog10p"):
        default_header = default_header.replace("neglog10p", "−log₁₀ p")
    header, number_format = labels.get(base_name, ColumnLabel(default_header))
    return ColumnLabel(header + comma + qualifier, number_format)
