"""The verdicts on every method's interactions."""

from dashboard.core.specs import PageSpec, ViewSpec
from warehouse.queries.verdicts import TRAIT_FINDINGS

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="interaction",
            title="Verdicts on interactions",
            icon="checklist",
            renderer=f"{__name__}.page:render_interaction_page",
            analyses=("verdicts",),
            menu_order=140,
        ),
    ),
    trait_findings_sql=TRAIT_FINDINGS,
)
