"""The parts that the pages of all context scans share."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart, select_chart_point
from dashboard.components.effects import open_variant_page
from dashboard.components.scans import SCALE_DESCRIPTIONS
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_p_value
from dashboard.core.navigation import select_option
from dashboard.figures.associations import plot_manhattan
from dashboard.figures.quantiles import plot_qq
from warehouse.queries import context as queries

_LEAD_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "eaf", "n", "beta", "se"]


@dataclass(frozen=True)
class ScanView:
    """One scan on a page.

    Attributes:
        scan: Its row of the query `SCANS`.
        study: The study's row of `STUDIES`.
    """

    scan: pd.Series
    study: pd.Series

    def _run_query(self, sql: str) -> pd.DataFrame:
        return run_query(sql, **self.scan[["study", "trait", "scan", "term"]].to_dict())

    def render_overview(self) -> None:
        """Render the summary values and the Manhattan plot."""
        scan, threshold = self.scan, format_p_value(self.scan["threshold"])
        render_metrics(
            {
                "Samples": format_count(scan["n"]),
                "Variants tested": format_count(scan["n_tests"]),
                "Significant variants": format_count(scan["n_significant"]),
                "Smallest p": format_p_value(scan["max_neglog10p"]),
                "Genomic inflation λ": f"{scan['inflation']:.2f}",
            }
        )
        if scan["inflation_status"] == "unexplained":
            message = (
                "Linkage does not explain this scan's inflation. Polygenic effects can cause it, "
                "but so can confounding and genotyping artefacts, which make hits false."
            )
            render_callout("The inflation check failed.", message, "warn")
        if not scan["n_significant"]:
            message = f"The scan ran, and no variant reached p < {threshold}."
            render_callout("Nothing found.", message, "info")
        points = self._run_query(queries.MANHATTAN_POINTS)
        figure = plot_manhattan(points, scan["threshold"], self.study["position_unit"])
        if variant := select_chart_point(figure, "manhattan", points):
            open_variant_page(
                points[points["variant"] == variant].iloc[0], self.study["genome"], None
            )
        st.caption(
            f"Model: {scan['model']}. Scale: {SCALE_DESCRIPTIONS[scan['scale']]}. Variants above "
            f"the dashed line (p < {threshold}) are significant. Click one for its page."
        )

    def render_leads(self, effect_unit: str) -> pd.DataFrame:
        """Render and return each chromosome's top variant, whose beta is in `effect_unit`."""
        st.subheader("The top variant of each chromosome")
        leads = self._run_query(queries.LEAD_VARIANTS)
        leads["effect_unit"] = pd.Series(effect_unit, leads.index).where(leads["beta"].notna())
        columns = [*_LEAD_COLUMNS, "neglog10p", "significant", "effect_unit"]
        lead = select_table_row(
            leads, columns, key="leads", position_unit=self.study["position_unit"]
        )
        if lead is not None:
            open_variant_page(lead, self.study["genome"], None)
        return leads

    def render_qq(self) -> None:
        """Render the quantile-quantile (QQ) plot."""
        st.subheader("QQ plot")
        points = self._run_query(queries.QQ_POINTS)
        render_chart(plot_qq(points), "qq", points)


def query_selected_lead(sql: str, leads: pd.DataFrame) -> pd.DataFrame:
    """Render a chooser of `leads`, and return the rows of `sql` for the chosen variant."""
    variant = select_option("lead", "Variant", list(leads["variant"]))
    lead = leads[leads["variant"] == variant].iloc[0]
    selection = lead[["study", "trait", "chrom", "variant"]].to_dict()
    return run_query(sql, **selection, pos=int(lead["pos"]))
