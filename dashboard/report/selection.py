"""The study, trait and options that a figure or table is about, and its access to results."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import duckdb
import pandas as pd

from dashboard.core.formatting import format_list
from dashboard.figures.peaks import DEFAULT_WIDTH_PIXELS
from warehouse.common.errors import InterlociError
from warehouse.queries.cohort import TRAITS
from warehouse.queries.errors import translate_storage_errors
from warehouse.queries.studies import STUDIES

QueryValue = str | int | float


class NoResultsError(InterlociError):
    """The selected study or trait has no results for a figure."""


class ResultReader:
    """Runs queries on one open snapshot, and reuses the result of a repeated query."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._results: dict[tuple[object, ...], pd.DataFrame] = {}

    def query(self, sql: str, **parameters: QueryValue) -> pd.DataFrame:
        """Return the result of `sql`, with those of `parameters` that it has placeholders for."""
        bound = {name: parameters[name] for name in re.findall(r"\$([a-z_]+)", sql)}
        key = (sql, *bound.values())
        if key not in self._results:
            with translate_storage_errors():
                rows = self._connection.sql(sql, params=bound).to_arrow_table()
            self._results[key] = rows.to_pandas()
        return self._results[key].copy()


@dataclass(frozen=True)
class Selection:
    """What a figure is drawn for.

    Attributes:
        reader: The results.
        study: The study key. It is empty for a figure of the whole workspace.
        trait: The trait name. It is empty for a figure of a whole study.
        options: The options that the user gave.
        width_pixels: The width at which the figure will be drawn, for spacing its labels.
        choices: The label of each value that `choose` has returned, by option.
        compared_scans: Each further (study, trait) that the figure has drawn.
    """

    reader: ResultReader
    study: str = ""
    trait: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    width_pixels: int = DEFAULT_WIDTH_PIXELS
    choices: dict[str, str] = field(default_factory=dict)
    compared_scans: set[tuple[str, str]] = field(default_factory=set)

    def list_subjects(self) -> set[tuple[str, str]]:
        """Return each (study, trait) that has been drawn. An empty trait stands for all."""
        return {(self.study, self.trait), *self.compared_scans}

    def query(self, sql: str, **parameters: QueryValue) -> pd.DataFrame:
        """Run `sql`, with `$study` and `$trait` bound unless `parameters` has other values."""
        return self.reader.query(sql, **({"study": self.study, "trait": self.trait} | parameters))

    def require_rows(self, sql: str, **parameters: QueryValue) -> pd.DataFrame:
        """Run `sql` with `parameters`, as `query` does.

        Raises:
            NoResultsError: If the result is empty.
        """
        return self.require(self.query(sql, **parameters))

    def require(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows`.

        Raises:
            NoResultsError: If there are none.
        """
        if rows.empty:
            raise self._make_no_results_error()
        return rows

    def choose(self, option: str, values: Iterable[object] | Mapping[str, str]) -> str:
        """Return the user's value of an option, or else the first of the permitted values.

        Args:
            option: A key of `FigureSpec.options`.
            values: The permitted values, or the label of each.

        Raises:
            InterlociError: If the user's value is not permitted.
            NoResultsError: If `values` is empty.
        """
        labels = values if isinstance(values, Mapping) else {str(x): str(x) for x in values}
        if not labels:
            raise self._make_no_results_error()
        value = self.options.get(option, next(iter(labels)))
        if value not in labels:
            raise InterlociError(
                f"The option `{option}` is `{value}`, but must be one of: "
                f"{format_list(pd.Series(list(labels)))}."
            )
        self.choices[option] = labels[value]
        return value

    def get_study_row(self) -> pd.Series:
        """Return the study's row of `STUDIES`."""
        return self.query(STUDIES).set_index("study", drop=False).loc[self.study]

    def get_trait_row(self) -> pd.Series:
        """Return the trait's row of `TRAITS`."""
        traits = self.query(TRAITS)
        return self.require(traits[traits["trait"] == self.trait]).iloc[0]

    def _make_no_results_error(self) -> NoResultsError:
        subject = " in ".join(f"`{name}`" for name in (self.trait, self.study) if name)
        return NoResultsError(f"This figure has no results for {subject or 'this workspace'}.")
