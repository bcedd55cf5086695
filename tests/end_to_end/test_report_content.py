"""Every figure and table that a view registers can be built from the demo's results."""

from contextlib import suppress

import warehouse
from dashboard.report.exhibits import build_table
from dashboard.report.figures import draw_figure
from dashboard.report.registry import discover_reports, get_figure_specs
from dashboard.report.selection import NoResultsError, ResultReader, Selection

SUBJECT_COLUMNS = {"trait": "study, trait", "study": "study, ''", "workspace": "'', ''"}
# The demo has no annotations of heritability, and its interacting genes share no term.
UNDRAWN_KINDS = {"heritability-enrichment", "shared-gene-sets"}


def draw_first_figure(reader, spec):
    """Return the figure of the first study and trait that have one, or None."""
    subjects = reader.query(
        f"SELECT DISTINCT {SUBJECT_COLUMNS[spec.scope]} FROM {spec.source} ORDER BY ALL"
    )
    for study, trait in subjects.to_numpy():
        with suppress(NoResultsError):
            return draw_figure(spec, Selection(reader, study, trait)).figure
    return None


def test_every_kind_of_figure_is_drawn(demo):
    with warehouse.connect(demo.root) as connection:
        reader = ResultReader(connection)
        sources = {spec.source for spec in get_figure_specs().values()}
        empty_tables = {name for name in sources if reader.query(f"FROM {name} LIMIT 1").empty}
        for kind, spec in get_figure_specs().items():
            if kind not in UNDRAWN_KINDS and spec.source not in empty_tables:
                assert draw_first_figure(reader, spec).data, kind


def test_every_table_has_its_columns(demo):
    studies = [study for (study,) in demo.query_rows("SELECT study FROM studies")]
    with warehouse.connect(demo.root) as connection:
        selections = [Selection(ResultReader(connection), study) for study in studies]
        tables = {
            spec.title: next(filter(None, (build_table(spec, s, {}) for s in selections)), None)
            for entry in discover_reports()
            for spec in entry.report.tables
        }
    assert tables["Loci"].table.headers[:2] == ["Trait", "Lead variant"]
    meta_analysis = tables["Meta-analysis"].table
    top_hit = dict(zip(meta_analysis.headers, meta_analysis.rows[0], strict=True))
    assert top_hit["Effect unit"] == "trait units"
    assert top_hit["Studies"].count("Simulated") == 2  # titles, and not keys
    assert all(exhibit.table.rows for exhibit in tables.values() if exhibit)
