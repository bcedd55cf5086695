"""The summary tables and the inflation check that `gxe`, `vqtl` and `gwas.strata` share."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from compute.stats.scales import RANK_SCALES, Scale
from pipelines.analyses.gwas.checks import InflationClassifier
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import RowsByTable
from warehouse.schema.associations import ManhattanPoints, QqPoints, TopHits
from warehouse.schema.base import ResultTable
from warehouse.schema.context import ContextHits, ContextPoints, ContextQqPoints, ContextScans
from warehouse.storage.overviews import summarize_tests

_CONTEXT_TABLES: dict[type[ResultTable], type[ResultTable]] = {
    ManhattanPoints: ContextPoints,
    QqPoints: ContextQqPoints,
    TopHits: ContextHits,
}


@dataclass(frozen=True)
class ScanLabel:
    """What describes one scan, apart from its results. Fields are columns of `context_scans`."""

    trait: str
    term: str
    model: str
    scale: Scale
    mean: float | None = None
    sd: float | None = None
    lower_level: float | None = None
    upper_level: float | None = None

    @property
    def is_ranked(self) -> bool:
        """Whether its estimates come from ranks, which disclosure control needs to know."""
        return self.scale in RANK_SCALES


def summarize_context_scans(
    context: AnalysisContext[Any],
    table: type[ResultTable],
    scan: str,
    labels: list[ScanLabel],
    *,
    select: str = "*",
    classifier: InflationClassifier | None = None,
) -> RowsByTable:
    """Return the rows of `context_scans` and of the tables behind its plots.

    Args:
        context: The running analysis, which has written `table`.
        table: The table of the tests.
        scan: The kind of scan.
        labels: The scans in `table`.
        select: A SQL select list over `table` that has the columns of `context_hits`, and `term`.
        classifier: Explains genomic inflation. By default it is not examined.
    """
    scans = pd.DataFrame([asdict(label) | {"is_ranked": label.is_ranked} for label in labels])
    scans = scans.assign(scan=scan, scan_id=scans.index.astype(str)).set_index("scan_id")
    identifiers = scans[["trait", "term"]].reset_index()
    scan_counts = scans.groupby("trait")["term"].transform("size")
    with context.writer.query_table(table, identifiers=identifiers) as connection:
        # Each scan takes the place of a trait in the summaries of a GWAS.
        connection.execute(f"""
            CREATE VIEW tested AS SELECT * EXCLUDE (trait, term, scan_id), scan_id AS trait
            FROM (SELECT {select} FROM part) JOIN identifiers USING (trait, term)
            WHERE neglog10p IS NOT NULL
        """)
        summaries, overviews = summarize_tests(
            connection, scans["model"].to_dict(), scan_counts=scan_counts.to_dict()
        )
        if summaries.empty:
            return {}
        if classifier:
            summaries["inflation_status"] = classifier.classify_scans(connection, summaries)

    def label_scans(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.rename(columns={"trait": "scan_id"})
        return rows.drop(columns=scans.columns, errors="ignore").join(scans, on="scan_id")

    hits = overviews[TopHits]
    thresholds = hits["trait"].map(summaries.set_index("trait")["threshold"])
    hits["significant"] = hits["neglog10p"] >= thresholds
    tables = {model: label_scans(overviews[source]) for source, model in _CONTEXT_TABLES.items()}
    return tables | {ContextScans: label_scans(summaries)}
