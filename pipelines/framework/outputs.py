"""Typed outputs: how an analysis reads what other analyses have stored.

An analysis stores tables, which the schema types; metadata, which is the dataclass that its `run`
function returns; and at most one private intermediate result. A `TypedOutput` names one value that
is loaded from those, and an `OutputKind` names a value that any number of analyses can provide.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from warehouse.storage.outputs import OutputReader, OutputWriter

ValueT = TypeVar("ValueT")


@dataclass(frozen=True)
class TypedOutput(Generic[ValueT]):
    """A value that is available once one particular analysis has run.

    Attributes:
        analysis: The name of the analysis that provides it.
        load: Builds the value from the outputs of that analysis and of its ancestors.
    """

    analysis: str
    load: Callable[["StudyOutputs"], ValueT]


@dataclass(frozen=True)
class OutputKind(Generic[ValueT]):
    """A value that several analyses can provide. A consumer depends on all of its providers."""

    name: str


@dataclass(frozen=True)
class Provider(Generic[ValueT]):
    """An analysis's declaration that `load` reads a value of `kind` from its stored output."""

    kind: OutputKind[ValueT]
    load: Callable[[OutputReader], ValueT]


@dataclass(frozen=True, eq=False)
class StudyOutputs(Mapping[str, OutputReader]):
    """The stored outputs of some of one study's analyses, by name and in running order.

    Attributes:
        readers: Each analysis's stored output.
        providers: By analysis name, the kinds of output that it provides.
        loaded: The typed outputs that are already in memory. The steps of one refresh share it,
            so callers must not modify a value that `load` returns.
    """

    readers: Mapping[str, OutputReader]
    providers: Mapping[str, tuple[Provider[Any], ...]]
    loaded: dict[TypedOutput[Any], Any] = field(default_factory=dict)

    def __getitem__(self, analysis: str) -> OutputReader:
        return self.readers[analysis]

    def __iter__(self) -> Iterator[str]:
        return iter(self.readers)

    def __len__(self) -> int:
        return len(self.readers)

    def load(self, output: TypedOutput[ValueT]) -> ValueT:
        """Return the value of `output`, whose analysis must be among these."""
        if output not in self.loaded:
            self.loaded[output] = output.load(self)
        return self.loaded[output]

    def load_optional(self, output: TypedOutput[ValueT]) -> ValueT | None:
        """Return the value of `output`, or None if its analysis is not among these."""
        return self.load(output) if output.analysis in self else None

    def load_all(self, kind: OutputKind[ValueT]) -> dict[str, ValueT]:
        """Return the value from each provider of `kind`, by analysis name."""
        return {
            analysis: provider.load(reader)
            for analysis, reader in self.readers.items()
            for provider in self.providers.get(analysis, ())
            if provider.kind == kind
        }

    def select(self, *analyses: str) -> "StudyOutputs":
        """Return the outputs of those of `analyses` that are among these, with nothing loaded."""
        readers = {name: reader for name, reader in self.readers.items() if name in analyses}
        return StudyOutputs(readers, self.providers)


def declare_metadata(analysis: str, metadata_type: type[ValueT]) -> TypedOutput[ValueT]:
    """Return the typed output through which other analyses read an analysis's metadata.

    Args:
        analysis: The name of the analysis.
        metadata_type: The dataclass that its `run` function returns. Field names are stored, and
            other studies read them before this one is refreshed, so they must not change.
    """
    return TypedOutput(analysis, lambda outputs: read_metadata(outputs[analysis], metadata_type))


def read_metadata(reader: OutputReader, metadata_type: type[ValueT]) -> ValueT:
    """Return the fields of `reader`'s metadata that the dataclass `metadata_type` declares."""
    return validate_stored_value(metadata_type, reader.output.facts)


def write_intermediate_result(writer: OutputWriter, value: object) -> None:
    """Store `value` through `writer`, privately and in no table, for later analyses.

    The value can consist of dataclasses, containers and JSON scalars.
    """
    writer.write_intermediate(to_jsonable_python(value))


def read_intermediate_result(reader: OutputReader, value_type: type[ValueT]) -> ValueT:
    """Return the intermediate result that `reader` holds, validated as `value_type`."""
    return validate_stored_value(value_type, reader.read_intermediate())


def get_registered_traits(reader: OutputReader, table: str) -> list[str]:
    """Return the traits that `reader`'s analysis registered for `table`."""
    return reader.output.claims.get(table, [])


def validate_stored_value(value_type: Any, stored: object) -> Any:
    """Return the JSON value `stored` as an instance of `value_type`."""
    return _get_adapter(value_type).validate_python(stored)


@cache
def _get_adapter(value_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(value_type)
