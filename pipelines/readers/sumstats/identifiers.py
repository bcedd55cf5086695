"""Positions and alleles that a file holds only in its variant IDs, such as `chr1_100_A_G_b38`."""

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.readers.sumstats.dialects import Dialect, SumstatsFile
from pipelines.readers.tables.base import RowBatch

# What may precede a position in an ID. Other prefixes, as in `snp_1` or `rs5:100`, are names.
ID_CHROMOSOME_PATTERN = (
    r"(?i:chr[a-z0-9]+|\d{1,2}[a-z]?|XY|MT|[YZW]|[IVX]+"
    r"|LG\d+|(?:scaffold|contig)_?\d+|N[CW]_[\d.]+)"
)
_ALLELE_PATTERN = "[ACGTacgt]+"


def detect_id_pattern(
    spec: SumstatsFile, first_batch: RowBatch, dialect: Dialect, columns: dict[str, int]
) -> str | None:
    """Return a regular expression that extracts from the IDs the roles which no column has.

    Args:
        spec: The file's options.
        first_batch: The first rows of the file.
        dialect: The file's dialect.
        columns: Column indices by role.

    Raises:
        InterlociError: If the IDs have alleles and nothing states which is the effect allele, or
            they must have alleles and do not.
    """
    if "variant" not in columns:
        return None
    ids = first_batch.get_text(columns["variant"])
    allele_roles = _select_allele_roles(spec, first_batch, dialect, columns, ids)
    needs_positions = not {"chrom", "pos"} <= columns.keys() and not spec.variants
    position_roles = ("chrom", "pos") if needs_positions and _has_positions(ids) else None
    if not position_roles and not allele_roles:
        return None
    return _build_pattern(position_roles, allele_roles)


def _select_allele_roles(
    spec: SumstatsFile,
    first_batch: RowBatch,
    dialect: Dialect,
    columns: dict[str, int],
    ids: pa.Array,
) -> tuple[str, str] | None:
    """Return the roles of an ID's first and second allele, or None if they are not used."""
    file, effect_position = (
        first_batch.table.file,
        spec.id_effect_allele or dialect.id_effect_allele,
    )
    has_alleles = pc.match_substring_regex(ids, _build_pattern(None, ("ref", "alt")))
    allele_fraction = pc.mean(has_alleles).as_py()
    if "effect_allele" in spec.columns and effect_position and allele_fraction > 0.5:
        raise file.make_error(
            f"its effects are for the ID's {effect_position} allele, but `columns` names "
            f"`{spec.columns['effect_allele']}`. Remove `effect_allele` from `columns`; or, if "
            "that column is right, set `format: table` without `id_effect_allele`."
        )
    if effect_position and "effect_allele" not in spec.columns:
        if allele_fraction <= 0.5:
            raise file.make_error(
                "its variant IDs are not like `1:100:A:G`, so they do not show the effect allele. "
                "Add a column that has it, and name it as in `columns: {effect_allele: NAME}`."
            )
        roles = ("other_allele", "effect_allele")
        return roles if effect_position == "second" else (roles[1], roles[0])
    if "effect_allele" not in columns and allele_fraction > 0.5:
        raise file.make_error(
            "no column clearly holds the effect allele. If it is in the ID, as the G of "
            "`1:100:A:G`, set `id_effect_allele: second` (or `first`). Otherwise name its column, "
            "as in `columns: {effect_allele: NAME}`."
        )
    has_other_allele = "other_allele" in columns or {"ref", "alt"} <= columns.keys()
    if has_other_allele or spec.variants or allele_fraction < 1:
        return None
    return ("ref", "alt")


def _has_positions(ids: pa.Array) -> bool:
    """Return whether most IDs are `chrom:pos`, and not serial numbers such as `1_1`, `1_2`."""
    matches = pc.extract_regex(ids, _build_pattern(("chrom", "pos"), None)).drop_null()
    if len(matches) <= len(ids) / 2:
        return False
    is_bare = pc.all(pc.match_substring_regex(ids, r"^[^_:]+_\d+$")).as_py()
    largest_position = pc.max(pc.struct_field(matches, "pos").cast(pa.float64())).as_py()
    return not (is_bare and largest_position <= len(ids))


def _build_pattern(
    position_roles: tuple[str, str] | None, allele_roles: tuple[str, str] | None
) -> str:
    """Return the pattern of a positional ID, with a named group for each of the given roles."""

    def build_groups(roles: tuple[str, str] | None, patterns: tuple[str, str]) -> list[str]:
        prefixes = [f"?P<{role}>" for role in roles] if roles else ["?:", "?:"]
        return [f"({prefix}{pattern})" for prefix, pattern in zip(prefixes, patterns, strict=True)]

    fields = build_groups(position_roles, (ID_CHROMOSOME_PATTERN, r"\d+"))
    if allele_roles:
        fields.append("[:_/]".join(build_groups(allele_roles, (_ALLELE_PATTERN, _ALLELE_PATTERN))))
    return "^" + "[:_]".join(fields) + "(?:[:_].*)?$"
