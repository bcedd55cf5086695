"""The table, figure and method of genomic prediction."""

from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.prediction.figures import label_schemes, plot_predictive_ability
from warehouse.queries import prediction as queries

REPORT = ReportSpec(
    title="Genomic prediction",
    tables=(
        TableSpec(
            title="Predictive ability",
            sql=queries.ACCURACY,
            columns=("trait", "scheme", "n", "n_families", "r", "se", "accuracy"),
            analyses=("prediction",),
            caption="The correlation of held-out predictions with the trait within families.",
            prepare=label_schemes,
        ),
    ),
    figures=(
        FigureSpec(
            kind="prediction",
            title="Predictive ability",
            draw=lambda selection: plot_predictive_ability(
                selection.require_rows(queries.ACCURACY), "trait"
            ),
            source="prediction_accuracy",
            scope="study",
            analyses=("prediction",),
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("prediction",),
            title="Genomic prediction",
            text="Genetic values were predicted by genomic best linear unbiased prediction "
            "(GBLUP), and cross-validated by holding out either part of each family or whole "
            "families.",
            citations=("VanRaden, J Dairy Sci 91:4414 (2008)",),
        ),
    ),
)
