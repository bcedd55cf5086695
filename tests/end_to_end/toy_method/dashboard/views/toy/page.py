"""The toy method's page."""

from warehouse.queries.toy import PAIRS

from dashboard.components.headers import render_trait_header
from dashboard.components.status import check_analysis_state
from dashboard.components.tables import render_table
from dashboard.core.data import run_query


def render_toy_page() -> None:
    """Show the selected trait's pair."""
    study, trait = render_trait_header("Toy pairs")
    if check_analysis_state(study["study"], "toy", "toy pairs") and trait is not None:
        pairs = run_query(PAIRS, study=study["study"], trait=trait["trait"])
        render_table(pairs, list(pairs))
