"""The study keys `hypotheses` and `imported_interactions`, and the lists that they give."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from compute.genotypes.coding import Coding
from pipelines.readers.annotations.interaction_lists import (
    DIRECTIONS,
    Hypothesis,
    iter_listed_hypotheses,
)
from pipelines.readers.files import FileOptions, FileSpec, InputFile, Names, OneOrMore
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel

MAX_HYPOTHESES = 2000  # in one list; each gets every check of a verdict


def _normalize_direction(value: Any) -> Any:
    return {1: "positive", -1: "negative"}.get(DIRECTIONS.get(str(value).lower(), 0), value)


Direction = Annotated[Literal["positive", "negative"], BeforeValidator(_normalize_direction)]


class InteractionFile(FileSpec):
    """A table of interactions.

    Attributes:
        trait: The trait of the rows that name none.
        max_p: Only rows with at most this p-value are read.
        n_tests: The number of tests to correct for, if that exceeds the list's length.
    """

    trait: str | None = None
    max_p: float | None = Field(default=None, gt=0, le=1)
    n_tests: int | None = Field(default=None, ge=1)

    def iter_hypotheses(self, study_directory: Path) -> Iterator[Hypothesis]:
        """Yield the rows of the file, which is resolved against `study_directory`."""
        return iter_listed_hypotheses(self.resolve_file(study_directory), self.trait, self.max_p)


class HypothesisEntry(FileOptions):
    """One interaction, with the fields of `Hypothesis`; or a `file` of them."""

    file: str | None = None
    trait: str | None = None
    variants: Names | None = None
    coding: OneOrMore[Coding] | None = None
    direction: Direction | None = None
    effect_alleles: Names | None = None
    beta: float | None = Field(default=None, allow_inf_nan=False)

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        claim = (self.variants, self.coding, self.direction, self.effect_alleles, self.beta)
        if self.file is None:
            self._build_hypothesis()
        elif any(value is not None for value in claim):
            raise ValueError("With `file`, give only `trait`; the rest are its columns")
        return self

    def _build_hypothesis(self) -> Hypothesis:
        if self.trait is None or self.variants is None:
            raise ValueError("Give `trait` and `variants`, or a `file`")
        return Hypothesis.from_claim(
            self.trait,
            self.variants,
            list(self.coding or ()),
            DIRECTIONS.get(self.direction or "", 0),
            effect_alleles=tuple(map(str.upper, self.effect_alleles or ())) or None,
            beta=np.nan if self.beta is None else self.beta,
        )

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List `file`, if there is one, resolved against `study_directory`."""
        if self.file is None:
            return []
        return [InputFile(study_directory / Path(self.file).expanduser(), self.file, self)]

    def iter_hypotheses(self, study_directory: Path) -> Iterator[Hypothesis]:
        """Yield the interaction, or the rows of the file in `study_directory`."""
        if self.file is None:
            yield self._build_hypothesis()
        for file in self.list_input_files(study_directory):
            yield from iter_listed_hypotheses(file, self.trait, None)


class HypothesesSettings(ConfigModel):
    """The study key that `hypotheses` reads."""

    hypotheses: OneOrMore[HypothesisEntry] = Field(min_length=1)


class ImportedInteractionsSettings(ConfigModel):
    """The study key that `imported_interactions` reads."""

    imported_interactions: OneOrMore[InteractionFile] = Field(min_length=1)


def read_hypotheses(
    study_key: str, entries: Sequence[HypothesisEntry | InteractionFile], study_directory: Path
) -> list[Hypothesis]:
    """Return the distinct interactions of one list, in order.

    Args:
        study_key: The key that has the list, for error messages.
        entries: Its value.
        study_directory: The directory that relative paths start from.

    Raises:
        InterlociError: If a file is invalid, or the list is empty or exceeds `MAX_HYPOTHESES`.
    """
    distinct: dict[object, Hypothesis] = {}
    for entry in entries:
        for hypothesis in entry.iter_hypotheses(study_directory):
            distinct.setdefault((hypothesis.trait.casefold(), *hypothesis.terms), hypothesis)
            if len(distinct) > MAX_HYPOTHESES:
                remedy = "Set `max_p`" if isinstance(entry, InteractionFile) else "Remove rows"
                raise InterlociError(
                    f"`{study_key}` has more than {MAX_HYPOTHESES:,} interactions. {remedy} to "
                    "keep the strongest."
                )
    if not distinct:
        has_max_p = any(getattr(entry, "max_p", None) for entry in entries)
        problem = "has a p-value of `max_p` or less" if has_max_p else "names an interaction"
        raise InterlociError(f"`{study_key}`: no row {problem}.")
    return list(distinct.values())
