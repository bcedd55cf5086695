"""The methods of interactions that were named in advance or imported."""

from dashboard.report.specs import MethodDescription, ReportSpec

REPORT = ReportSpec(
    title="Hypotheses",
    methods=(
        MethodDescription(
            analyses=("hypotheses",),
            title="Hypotheses",
            text="Interactions that were named in advance were tested, with a correction for the "
            "length of their list.",
        ),
        MethodDescription(
            analyses=("imported_interactions",),
            title="Imported interactions",
            text="Interactions that another program found were imported, and tested in the "
            "studies that have their genotypes.",
        ),
    ),
)
