"""Track whose results a page shows, so that the shell can mark stale results and failed checks."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

import pandas as pd

from warehouse.publishing.evidence import EVIDENCE_VIEWS

STUDY_COLUMNS = ["study", "other_study", "replication_study", "partner_study", "studies"]


@dataclass
class ResultSources:
    """The origin of the results on one page.

    Attributes:
        tables: The names of the tables that the page's queries read.
        studies: The keys of the studies that the queries or their rows name.
        traits: Each (study, trait) that they name.
        analyses: Each (study, analysis) that the page names explicitly.
        comparison_prefixes: The starts of the names of the cross-study comparisons that it shows.
    """

    tables: set[str] = field(default_factory=set)
    studies: set[str] = field(default_factory=set)
    traits: set[tuple[str, str]] = field(default_factory=set)
    analyses: set[tuple[str, str]] = field(default_factory=set)
    comparison_prefixes: set[str] = field(default_factory=set)

    def record_query(self, sql: str, parameters: dict[str, str | int], rows: pd.DataFrame) -> None:
        """Record a query's tables, and its studies if it has parameters.

        A page filters the result of a query without parameters itself, so those rows count only
        when they are passed to `record_rows`.

        Args:
            sql: The query.
            parameters: The values of its placeholders.
            rows: Its result.
        """
        self.tables |= list_tables(sql)
        if study := str(parameters.get("study", "")):
            self.studies.add(study)
            if "trait" in parameters:
                self.traits.add((study, str(parameters["trait"])))
        elif parameters:
            self.record_rows(rows)

    def record_rows(self, rows: pd.DataFrame) -> None:
        """Record the studies and traits that displayed `rows` name."""
        columns = {name: rows[name].tolist() for name in (*STUDY_COLUMNS, "trait") if name in rows}
        for name in columns.keys() - {"trait"}:
            values = chain(*columns[name]) if name == "studies" else columns[name]
            self.studies.update(value for value in values if isinstance(value, str))
        pairs = zip(columns.get("study", ()), columns.get("trait", ()), strict=False)
        self.traits.update(pair for pair in set(pairs) if isinstance(pair[1], str))


@lru_cache(maxsize=1000)
def list_tables(sql: str) -> frozenset[str]:
    """Return the tables that `sql` reads, directly or through the evidence views."""
    tables = set(re.findall(r"(?i)\b(?:FROM|JOIN)\s+(\w+)", sql))
    for view in tables.intersection(EVIDENCE_VIEWS):
        tables |= list_tables(EVIDENCE_VIEWS[view])
    return frozenset(tables)
