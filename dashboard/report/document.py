"""Assemble the report: one HTML file that needs no server or network."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from dashboard.core.formatting import format_list, format_timestamp
from dashboard.core.labels import SHARED_COLUMN_LABELS
from dashboard.core.registry import get_analysis_title
from dashboard.report.cautions import (
    describe_withheld_results,
    list_input_cautions,
    list_result_cautions,
)
from dashboard.report.exhibits import MAX_FIGURES_PER_KIND, Exhibit, build_sections
from dashboard.report.figures import build_template
from dashboard.report.findings import (
    FINDING_COLUMN_LABELS,
    FINDING_COLUMNS,
    FINDINGS_CAPTION,
    SIGNIFICANT_ONLY_NOTICE,
    describe_study_size,
    format_sentence,
    label_findings,
    summarize_findings,
)
from dashboard.report.methods import build_methods_section
from dashboard.report.selection import ResultReader, Selection
from dashboard.report.tables import format_table
from warehouse.access.sharing import (
    find_restricted_studies,
    hide_restricted_studies,
    select_reported_studies,
)
from warehouse.findings import query_findings
from warehouse.queries.notices import SIGNIFICANT_ONLY
from warehouse.queries.studies import ANALYSES, STUDIES
from warehouse.storage.snapshots import Snapshot

MAX_DETAILED_STUDIES = 25
_MAX_FINDINGS = 100
_STUDY_COLUMNS = ("title", "genome", "n_samples", "n_variants", "n_traits", "findings", "notes")


@dataclass(frozen=True)
class _Chapter:
    """The part of the report about one study, or across studies. Sections are by their title."""

    title: str
    sections: Mapping[str, list[Exhibit]]
    paragraphs: Sequence[str] = ()
    cautions: Sequence[str] = field(default_factory=list)


def build_report(snapshot: Snapshot, study_keys: Collection[str]) -> bytes:
    """Return the report's HTML. It reads only public tables, so disclosure control applies.

    Args:
        snapshot: The results that the report's author may see.
        study_keys: The studies to report. `warehouse.access.sharing` defines what the report has
            of the other studies.
    """
    shareable = hide_restricted_studies(snapshot, study_keys)
    withheld = describe_withheld_results(snapshot, shareable)
    with (
        select_reported_studies(shareable, study_keys) as selected,
        selected.connect() as connection,
    ):
        reader = ResultReader(connection)
        studies = reader.query(STUDIES)
        # A recipient has no baseline, so nothing is new to them.
        findings = query_findings(connection).to_pandas().assign(is_new=False)
        chapters = list(_iter_chapters(reader, studies, findings, withheld))
        cautions = list_result_cautions(Selection(reader), ["comparisons"])
        if not reader.query(SIGNIFICANT_ONLY).empty:
            cautions.append(SIGNIFICANT_ONLY_NOTICE)
        overview = _build_overview(studies, findings, cautions)
        methods = build_methods_section(reader)
    is_restricted = studies["study"].isin(find_restricted_studies(snapshot))
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    html = environment.get_template("report.html").render(
        title=studies["title"].iloc[0]
        if len(studies) == 1
        else f"Results of {len(studies)} studies",
        published_at=format_timestamp(pd.Timestamp(snapshot.published_at)),
        version=version("interloci"),
        simulated_count=int(studies["simulated"].sum()),
        study_count=len(studies),
        restricted_titles=format_list(studies["title"][is_restricted]),
        withheld=[
            f"{study.title}: {statement}"
            for study in studies.itertuples()
            for statement in withheld.get(study.study, ())
        ],
        max_detailed_studies=MAX_DETAILED_STUDIES,
        max_figures_per_kind=MAX_FIGURES_PER_KIND,
        summary=format_sentence(summarize_findings(findings)),
        overview=overview,
        chapters=chapters,
        methods=methods,
        plotly_source=get_plotlyjs(),
        plotly_template=build_template().to_plotly_json(),
    )
    return html.encode()


def _build_overview(
    studies: pd.DataFrame, findings: pd.DataFrame, cautions: list[str]
) -> list[Exhibit]:
    labels = SHARED_COLUMN_LABELS | FINDING_COLUMN_LABELS
    exhibits = []
    if not findings.empty:
        labelled = label_findings(findings.head(_MAX_FINDINGS), studies)
        table = format_table(labelled, FINDING_COLUMNS, labels, _MAX_FINDINGS, total=len(findings))
        caption = (
            f"{FINDINGS_CAPTION} Of any study outside this report, it has only the tests of "
            "replication, without that study's name."
        )
        exhibits.append(Exhibit("Findings", caption, cautions, table))
    summaries = {key: summarize_findings(rows) for key, rows in findings.groupby("study")}
    rows = studies.assign(
        findings=studies["study"].map(summaries),
        notes=[", ".join(_list_study_marks(study)) or None for _, study in studies.iterrows()],
    )
    table = format_table(rows, _STUDY_COLUMNS, labels, len(rows))
    return [*exhibits, Exhibit("Studies", "", table=table)]


def _list_study_marks(study: pd.Series) -> list[str]:
    marks = {"simulated": "simulated", "stale": "n_stale", "failed": "n_failed"}
    return [mark for mark, column in marks.items() if study[column]]


def _iter_chapters(
    reader: ResultReader,
    studies: pd.DataFrame,
    findings: pd.DataFrame,
    withheld: Mapping[str, list[str]],
) -> Iterator[_Chapter]:
    """Yield the figures across studies, and then each study, with the strongest findings first."""
    if len(studies) > 1 and (sections := build_sections(Selection(reader), [])):
        yield _Chapter("Across studies", sections)
    keys = list(dict.fromkeys([*findings["study"], *studies["study"]]))
    for key in keys[:MAX_DETAILED_STUDIES]:
        selection, study_findings = Selection(reader, key), findings[findings["study"] == key]
        study = selection.get_study_row()
        paragraphs = [
            "The data of this study are simulated." if study["simulated"] else "",
            study["description"] if pd.notna(study["description"]) else "",
            format_sentence(describe_study_size(study)),
            f"Findings: {summarize_findings(study_findings)}.",
        ]
        sections = build_sections(selection, list(study_findings["trait"].unique()))
        cautions = _list_problems(selection) + list_input_cautions(selection)
        cautions += withheld.get(key, ())
        yield _Chapter(study["title"], sections, list(filter(None, paragraphs)), cautions)


def _list_problems(selection: Selection) -> list[str]:
    """Name the failed and stale analyses, without their reasons, which can name files."""
    analyses = selection.query(ANALYSES)
    statements = {
        "failed": "These analyses failed, and have no results",
        "stale": "These analyses are stale, so their results are of earlier inputs",
    }
    return [
        f"{statement}: {', '.join(names.map(get_analysis_title).unique())}."
        for state, statement in statements.items()
        if not (names := analyses["analysis"][analyses["state"] == state]).empty
    ]
