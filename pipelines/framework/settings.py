"""Building blocks for the models of a study file's sections."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BeforeValidator, Field

from pipelines.readers.files import FileOptions, InputFile
from warehouse.common.yaml_files import ConfigModel

# Annotates a study key of which an analysis reads only some fields, so that changing the others
# leaves it fresh. Another analysis declares the whole section.
PARTIAL = object()


class SeededSettings(ConfigModel):
    """The settings of an analysis that draws random numbers."""

    seed: int = Field(default=1, ge=0)


def select_fields(model: type[ConfigModel]) -> BeforeValidator:
    """Return a validator that reduces a `PARTIAL` key's whole section to the fields of `model`."""
    return BeforeValidator(
        lambda section: model.model_construct(
            **{name: getattr(section, name) for name in model.model_fields}
        )
    )


def omit_settings(settings: ConfigModel, paths: Iterable[str]) -> ConfigModel:
    """Return a copy of `settings` in which the field at each of the dotted `paths` is None."""
    for path in paths:
        name, _, remainder = path.partition(".")
        value = omit_settings(getattr(settings, name), [remainder]) if remainder else None
        settings = settings.model_copy(update={name: value})
    return settings


def iter_input_files(value: object, directory: Path) -> Iterator[InputFile]:
    """Yield every file that some settings name, at any depth.

    Args:
        value: A settings model, a list of them, or any other field value.
        directory: The study file's directory, which relative paths start from.
    """
    if isinstance(value, FileOptions):
        yield from value.list_input_files(directory)
    elif isinstance(value, ConfigModel):
        yield from iter_input_files(list(dict(value).values()), directory)
    elif isinstance(value, list):
        for item in value:
            yield from iter_input_files(item, directory)
