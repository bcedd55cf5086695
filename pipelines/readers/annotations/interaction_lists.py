"""Read lists of interactions: the pair results of PLINK 1.9 and 2, and plain tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.numbers import MISSING_TOKENS
from pipelines.readers.tables.opening import open_table

DIRECTIONS = {"positive": 1, "+": 1, "1": 1, "+1": 1, "negative": -1, "-": -1, "-1": -1}
CODINGS = ("additive", "dominance", "genotypic")

_SUFFIXES = (("1", "a"), ("2", "b"), ("3", "c"))  # of the columns of each variant
_LOCUS_NAMES = ("variant", "snp", "id", "rsid", "marker", "locus", "gene")
_ALLELE_NAMES = ("effectallele", "allele")
_LIST_SEPARATOR = re.compile(r"\s+x\s+|[\s,|×*]+")  # not `;`, which joins two flanking genes
_NUMBER_COLUMNS = {
    "beta": ("betaint", "beta", "effect", "estimate"),
    "odds_ratio": ("orint", "oddsratio", "or"),
    "p": ("p", "pvalue", "pval"),
    "neglog10p": ("neglog10p",),
    "df": ("df",),
}
_TEXT_COLUMNS = {
    "variants": ("variants", "loci", "snps", "genes", "pair"),
    "trait": ("trait", "phenotype"),
    "direction": ("direction", "sign", "expecteddirection"),
    "coding": ("coding",),
}


@dataclass(frozen=True)
class Hypothesis:
    """An interaction that was named before it is tested.

    Attributes:
        trait: The trait's name.
        loci: Two or three names, each of a variant, a position or a gene.
        coding: Each locus's coding, from `CODINGS`.
        direction: The expected sign of the product's coefficient, or 0.
        effect_alleles: The alleles that `direction` and `beta` refer to, if they are stated.
        beta: The claimed effect, or NaN.
        neglog10p: The claimed -log10 p, or NaN.
    """

    trait: str
    loci: tuple[str, ...]
    coding: tuple[str, ...]
    direction: int = 0
    effect_alleles: tuple[str, ...] | None = None
    beta: float = np.nan
    neglog10p: float = np.nan

    def __post_init__(self) -> None:
        if len(self.loci) not in (2, 3) or len(set(self.loci)) < len(self.loci):
            raise ValueError("an interaction needs two or three different variants")
        if len(self.coding) != len(self.loci) or not set(self.coding) <= set(CODINGS):
            raise ValueError(f"`coding` takes one of {', '.join(CODINGS)}, or one per variant")
        if "genotypic" in self.coding and (len(set(self.coding)) > 1 or self.direction):
            raise ValueError("a genotypic test takes no other `coding`, and no `direction`")
        if self.effect_alleles and len(self.effect_alleles) != len(self.loci):
            raise ValueError("give an effect allele for every variant, or for none")

    @classmethod
    def from_claim(
        cls, trait: str, loci: list[str], coding: list[str], direction: int, **claim: Any
    ) -> "Hypothesis":
        """Create a hypothesis, filling in what its source leaves implicit.

        Args:
            trait: The trait's name.
            loci: The names of the variants.
            coding: One coding for all variants, one for each, or none for `additive`.
            direction: The stated sign. If it is 0, the sign of `beta` is taken, provided that
                `effect_alleles` say what that refers to.
            **claim: Any of `effect_alleles`, `beta` and `neglog10p`.

        Raises:
            ValueError: If the values do not describe one interaction.
        """
        coding = coding if len(coding) > 1 else (coding or ["additive"]) * len(loci)
        if not direction and claim.get("effect_alleles") and "genotypic" not in coding:
            direction = int(np.sign(np.nan_to_num(claim.get("beta", 0))))
        return cls(trait, tuple(loci), tuple(coding), direction, **claim)

    @property
    def terms(self) -> list[tuple[str, str]]:
        """Its loci with their codings, in an order that does not depend on how it was written."""
        return sorted(zip(self.loci, self.coding, strict=True))


def iter_listed_hypotheses(
    file: InputFile, trait: str | None, max_p: float | None
) -> Iterator[Hypothesis]:
    """Yield the interactions of a table, reading it only as far as they are consumed.

    Args:
        file: The table, which has one interaction per row.
        trait: The trait of the rows that name none.
        max_p: If given, rows with a larger p-value, or with none, are skipped.

    Raises:
        InterlociError: If a column is missing, or a row does not describe one interaction.
    """
    table = open_table(file)
    columns = _find_columns(table)
    if trait is None and "trait" not in columns:
        raise file.make_error("there is no column `trait`. Add one, or give the file a `trait`.")
    if max_p is not None and not columns.keys() & {"p", "neglog10p"}:
        raise file.make_error("`max_p` needs a column `p`.")
    for batch in table.iter_batches():
        rows = _parse_rows(batch, columns)
        if max_p is not None:
            rows = rows[rows["neglog10p"] >= -np.log10(max_p)]
        for line, row in zip(rows.index, rows.to_dict("records"), strict=True):
            try:
                yield _convert_row(row, trait)
            except ValueError as error:
                raise file.make_error(f"{error}.", line=int(line)) from None


def _find_columns(table: InputTable) -> dict[str, int]:
    """Return the index of each column that the table has, by role."""
    synonyms = _NUMBER_COLUMNS | _TEXT_COLUMNS
    for index, suffixes in enumerate(_SUFFIXES):
        for role, names in [("locus", _LOCUS_NAMES), ("allele", _ALLELE_NAMES)]:
            synonyms[f"{role}{index}"] = tuple(name + end for name in names for end in suffixes)
    found = {role: table.find_column(names) for role, names in synonyms.items()}
    columns = {role: column for role, column in found.items() if column is not None}
    if table.find_column(["bestchisq"]) is not None:
        raise table.file.make_error(
            "this is PLINK's summary by variant. Give the report without `.summary`."
        )
    if "variants" not in columns or "locus0" in columns:
        for number, suffixes in enumerate(_SUFFIXES[:2], start=1):
            accepted = (name + suffix for name in _LOCUS_NAMES for suffix in suffixes)
            remedy = " Name its columns `variant1`, `variant2` and, for triples, `variant3`."
            table.require_column(f"variant{number}", *accepted, remedy=remedy)
        columns.pop("variants", None)
    return columns


def _parse_rows(batch: RowBatch, columns: dict[str, int]) -> pd.DataFrame:
    """Return a batch's cells by role and line number, with `beta` and `neglog10p` in any case."""
    cells: dict[str, Any] = dict.fromkeys(_NUMBER_COLUMNS, np.full(len(batch), np.nan))
    for role, column in columns.items():
        if role in _NUMBER_COLUMNS:
            cells[role] = batch.get_numbers(column)
        else:
            cells[role] = batch.get_series(column).str.strip().to_numpy()
    if "p" in columns:
        is_invalid = (cells["p"] < 0) | (cells["p"] > 1)
        batch.raise_for_rows(is_invalid, columns["p"], "should hold a p-value between 0 and 1.")
        cells["neglog10p"] = -np.log10(np.maximum(cells["p"], np.finfo(float).tiny))
    if "beta" not in columns:
        cells["beta"] = np.log(np.where(cells["odds_ratio"] > 0, cells["odds_ratio"], np.nan))
    return pd.DataFrame(cells, batch.line_numbers)


def _convert_row(row: dict[str, Any], default_trait: str | None) -> Hypothesis:
    def get_text(role: str) -> str:
        text = row.get(role, "")
        return "" if text.lower() in MISSING_TOKENS else text

    def list_cells(role: str) -> list[str]:
        return [text for index in range(len(_SUFFIXES)) if (text := get_text(f"{role}{index}"))]

    def split_cell(role: str) -> list[str]:
        return list(filter(None, _LIST_SEPARATOR.split(get_text(role).strip("[]"))))

    trait = get_text("trait") or default_trait
    if trait is None:
        raise ValueError("the trait is missing")
    direction = row.get("direction", "").lower().replace("−", "-").removesuffix(".0")
    if direction not in DIRECTIONS and get_text("direction") not in ("", "0"):
        raise ValueError("the direction should be `positive`, `negative` or empty")
    return Hypothesis.from_claim(
        trait,
        list_cells("locus") or split_cell("variants"),
        [name.lower() for name in split_cell("coding")] or ["genotypic"] * (row["df"] > 1),
        DIRECTIONS.get(direction, 0),
        effect_alleles=tuple(map(str.upper, list_cells("allele"))) or None,
        beta=row["beta"],
        neglog10p=row["neglog10p"],
    )
