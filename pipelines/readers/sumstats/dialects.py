"""The options of an imported file, and the dialects that `dialects.yaml` defines."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from pipelines.readers.files import FileSpec, InputFile, Names
from pipelines.readers.sumstats.metadata import find_metadata_file
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.yaml_files import ConfigModel, load_yaml

ColumnRole = Literal[
    "variant", "chrom", "pos", "effect_allele", "other_allele", "ref", "alt",
    "eaf", "alt_freq", "allele_count", "n", "n_cases", "n_controls", "test", "phenotype",
    "beta", "odds_ratio", "se", "ci_low", "ci_high", "z", "score", "score_sd",
    "p", "neglog10p", "log10p", "ln_p",
]  # fmt: skip
GENERIC_DIALECT = "table"  # the fallback, for files that no known program wrote

SAMPLE_PLACEHOLDER = "{sample}"


class SumstatsFile(FileSpec):
    """One item of the `sumstats` key.

    Attributes:
        trait: The name of the trait.
        kind: The type of the trait, where the file does not show it.
        format: The dialect. By default it is detected from the header.
        columns: Column names by role, which take precedence over the dialect.
        sample: The trait or population to read, if the file has several.
        test: The rows to keep, if there is a TEST column. By default, the marginal test's.
        id_effect_allele: Which allele of an ID such as `1:100:A:G` is the effect allele, if no
            column has it.
        n: The sample size, if the file has none.
        variants: A `.bim` or `.pvar` that supplies positions and other alleles by variant ID.
        build: The file's genome build.
        chain: A UCSC chain file from that build to the study's.
    """

    trait: Annotated[str, Field(min_length=1)]
    kind: Literal["quantitative", "binary"] | None = None
    format: str | None = None
    columns: dict[ColumnRole, str] = {}  # noqa: RUF012
    sample: str | None = None
    test: str | None = None
    id_effect_allele: Literal["first", "second"] | None = None
    n: Annotated[int, Field(ge=1)] | None = None
    variants: FileSpec | None = None
    build: str | None = None
    chain: FileSpec | None = None

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the file, any `variants`, `chain` and metadata file, from `study_directory`."""
        specs = (self, self.variants, self.chain)
        files = [spec.resolve_file(study_directory) for spec in specs if spec]
        metadata_file = find_metadata_file(files[0])
        return [*files, metadata_file] if metadata_file else files


class Dialect(ConfigModel):
    """One entry of `dialects.yaml`.

    Attributes:
        signature: The columns that identify the dialect.
        content: By column of the signature, a regular expression that one of its cells matches.
        columns: Candidate column names by role, in order of preference.
        default_samples: The values of `{sample}` to prefer, if the file has several.
        substitutions: By role, a regular expression and its replacement in every cell.
        attributes: A column of `KEY=value` pairs, separated by semicolons.
        header_counts: By role, a column whose name ends in that role's value.
        packed: The column that lists the colon-separated fields of a later one, as VCF's FORMAT.
        fields: The names of those fields, or the keys of `attributes`, by role.
        marker: A regular expression whose named groups extract roles from the variant ID.
        id_effect_allele: As in `SumstatsFile`.
        withholds_p: Whether a missing p-value means that the test failed.
        may_have_ln_p: Whether some releases have the natural logarithm in the p-value column.
        omits_one_allele: Whether a multiallelic site has a row for each allele but the baseline.
        missing_position: The chromosome and position of an unplaced variant.
        binary: Column names, or `key=value` header text, that indicate a binary trait.
        build: The genome build that every file of this dialect has.
        mitochondrion: The number of the MT chromosome on a human build, if it is not PLINK's.
        refusal: The error message, if files of this dialect cannot be imported.
    """

    signature: Names
    columns: dict[ColumnRole, Names] = {}  # noqa: RUF012
    content: dict[str, str] = {}  # noqa: RUF012
    default_samples: Names = []  # noqa: RUF012
    substitutions: dict[ColumnRole, tuple[str, str]] = {}  # noqa: RUF012
    attributes: str | None = None
    header_counts: dict[ColumnRole, str] = {}  # noqa: RUF012
    packed: str | None = None
    fields: dict[ColumnRole, str] = {}  # noqa: RUF012
    marker: str | None = None
    id_effect_allele: Literal["first", "second"] | None = None
    withholds_p: bool = False
    may_have_ln_p: bool = False
    omits_one_allele: bool = False
    missing_position: str | None = None
    binary: Names = []  # noqa: RUF012
    build: str | None = None
    mitochondrion: str | None = None
    refusal: str | None = None


class _DialectRegistry(ConfigModel):
    """The content of `dialects.yaml`."""

    dialects: dict[str, Dialect]


@cache
def _load_dialects() -> dict[str, Dialect]:
    path = Path(__file__).with_name("dialects.yaml")
    return load_yaml(path, _DialectRegistry, label=path.name).dialects


def match_column_name(pattern: str, name: str) -> str | None:
    """Return the text that a pattern's wildcard matches, "" without one, or None if no match.

    Args:
        pattern: A name in `dialects.yaml`, in which `*` or `{sample}` is a wildcard.
        name: A column's name. Letter case and punctuation are ignored.
    """
    prefix, wildcard, _ = pattern.replace(SAMPLE_PLACEHOLDER, "*").partition("*")
    match = re.fullmatch(
        normalize_name(prefix) + ("(.+)" if wildcard else "()"), normalize_name(name)
    )
    return match[1] if match else None


def select_dialect(spec: SumstatsFile, first_batch: RowBatch) -> tuple[str, Dialect]:
    """Return the name and the definition of a file's dialect.

    Args:
        spec: The file's options.
        first_batch: The first rows of the file.

    Raises:
        InterlociError: If `format` is unknown, or files of the dialect cannot be imported.
    """
    dialects, file = _load_dialects(), first_batch.table.file
    matching = (name for name, dialect in dialects.items() if _has_dialect(first_batch, dialect))
    name = spec.format or next(matching)
    if name not in dialects:
        names = ", ".join(name for name, dialect in dialects.items() if not dialect.refusal)
        raise file.make_error(f"`format` should be one of {names}, not {name}.")
    if refusal := dialects[name].refusal:
        raise file.make_error(refusal)
    return name, dialects[name]


def _has_dialect(first_batch: RowBatch, dialect: Dialect) -> bool:
    table = first_batch.table
    if not all(
        any(match_column_name(pattern, name) is not None for name in table.column_names)
        for pattern in dialect.signature
    ):
        return False
    return all(
        first_batch.get_series(table.require_column(name)).str.contains(pattern, case=False).any()
        for name, pattern in dialect.content.items()
    )
