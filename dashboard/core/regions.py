"""Genomic positions and regions, as users type them and as the URL stores them."""

import math
import re
from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from dashboard.core.centimorgans import UNITS_PER_CM
from dashboard.core.data import QueryParameters, run_lookup_query
from warehouse.common.errors import InterlociError
from warehouse.queries import cross_study as queries
from warehouse.queries.studies import IS_GENETIC_REGION

DEFAULT_FLANK_BP = 500_000
MAX_REGION_WIDTH_BP = 20_000_000
# A cross has a marker every few centimorgans, and its peaks span tens of them.
GENETIC_FLANK = 10 * UNITS_PER_CM
MAX_GENETIC_REGION_WIDTH = 500 * UNITS_PER_CM
_POSITION_LIMIT = 1 << 40
_MAX_UPPERCASED_NAME_LENGTH = 4  # Longer names are contigs, which are case-sensitive.
_COORDINATE_PATTERN = r"(\d[\d,]{0,14}(?:\.\d+)?) ?([km]bp?|[km]|cm|bp)?"
_REGION_PATTERN = re.compile(
    rf"(?:chr ?)?0*([^\s:_]+?)(?:[\s:_]+|-(?=[\d,]+(?:-[acgt]|$))){_COORDINATE_PATTERN}"
    rf"(?: ?(?:-|–|\.\.) ?{_COORDINATE_PATTERN})?"
    r"(?:[\s:_/-][acgt\s/:_>-]+)?",  # Trailing alleles are ignored.
    re.IGNORECASE,
)
_UNIT_MULTIPLIERS = {"": 1, "b": 1, "k": 1e3, "m": 1e6, "c": UNITS_PER_CM}


@dataclass(frozen=True)
class GenomicRegion:
    """A closed, 1-based interval of a chromosome. It is one position if `start == end`.

    Attributes:
        chromosome: The chromosome's name, without a `chr` prefix.
        start: The first position.
        end: The last position.
        build: The genome build. It is empty for studies that state none.
    """

    chromosome: str
    start: int
    end: int
    build: str = ""

    @classmethod
    def from_position(cls, chromosome: str, position: int, build: str | None) -> "GenomicRegion":
        """Create the region of one position.

        Args:
            chromosome: The chromosome's name.
            position: The 1-based position.
            build: The genome build, which may be missing.
        """
        return cls(
            chromosome, int(position), int(position), build if isinstance(build, str) else ""
        )

    @property
    def is_single_position(self) -> bool:
        """Whether the region is one position."""
        return self.start == self.end

    @property
    def coordinates(self) -> str:
        """The region as `chrom:start-end` or `chrom:pos`: in base pairs, or else in cM."""
        limits = dict.fromkeys((self.start, self.end))
        if self.is_on_genetic_map:
            span = "-".join(f"{limit / UNITS_PER_CM:.2f}" for limit in limits)
            return f"{self.chromosome}: {span} cM"
        return f"{self.chromosome}:" + "-".join(f"{limit:,}" for limit in limits)

    @property
    def is_on_genetic_map(self) -> bool:
        """Whether the studies that have this region give its positions in centimorgans (cM)."""
        return bool(
            run_lookup_query(IS_GENETIC_REGION, **self.interval_parameters)["is_genetic"].iloc[0]
        )

    @property
    def label(self) -> str:
        """The coordinates, followed by the build if there is one."""
        return f"{self.coordinates} ({self.build})" if self.build else self.coordinates

    @property
    def url_parameters(self) -> dict[str, str]:
        """The query parameters that select this region on the variant and region pages."""
        span = "-".join(map(str, dict.fromkeys((self.start, self.end))))
        return {"at": f"{self.chromosome}:{span}", "build": self.build}

    @property
    def interval_parameters(self) -> QueryParameters:
        """The SQL parameters `$chrom`, `$first`, `$last` and `$build`."""
        return {
            "chrom": self.chromosome,
            "first": self.start,
            "last": self.end,
            "build": self.build,
        }

    @property
    def position_parameters(self) -> QueryParameters:
        """The SQL parameters `$chrom`, `$pos` and `$build` of the first position."""
        return {"chrom": self.chromosome, "pos": self.start, "build": self.build}

    def with_build(self, build: str) -> "GenomicRegion":
        """Return the same coordinates on another build, without lifting them over.

        Args:
            build: The genome build.
        """
        return replace(self, build=build)

    def add_flanks(self, flank: int | None = None) -> "GenomicRegion":
        """Return the region extended on both sides. A genetic map starts at 0, and others at 1.

        Args:
            flank: The positions to add on each side. A negative value narrows the region. The
                default is `GENETIC_FLANK` on a genetic map, and otherwise `DEFAULT_FLANK_BP`.
        """
        is_genetic = self.is_on_genetic_map
        if flank is None:
            flank = GENETIC_FLANK if is_genetic else DEFAULT_FLANK_BP
        start = max(self.start - flank, 0 if is_genetic else 1)
        return replace(self, start=start, end=self.end + flank)


def parse_region(text: str) -> GenomicRegion | None:
    """Parse a position or region, and return None if the text is neither.

    Args:
        text: For example `chr7:1,074,154`, `7 1074154 A/G`, `chr7-1074154-A-G`,
            `7:1-1.2Mb`, `7:900kb-1.2Mb` or `4:29.5cM`.
    """
    match = _REGION_PATTERN.fullmatch(text.strip())
    if not match:
        return None
    chromosome, first_number, first_unit, second_number, second_unit = match.groups("")
    if not second_number:
        second_number, second_unit = first_number, first_unit
    first = _parse_limit(first_number, first_unit, second_number, second_unit)
    second = _parse_limit(second_number, second_unit, first_number, first_unit)
    start, end = sorted((first, second))
    if end >= _POSITION_LIMIT:
        return None
    return GenomicRegion(_normalize_chromosome_name(chromosome), start, end)


def _parse_limit(number: str, unit: str, other_number: str, other_unit: str) -> int:
    """Parse one limit of a region, which may rely on the other limit's unit.

    A limit without a unit has that one, as in `1-1.2Mb`, unless reading it as base pairs
    gives a ratio to the other limit that is nearer to 1, as in `900000-1.2Mb`.
    """
    if unit or other_unit.lower() in ("", "cm"):
        return _parse_coordinate(number, unit or other_unit)
    other = _parse_coordinate(other_number, other_unit)
    readings = (_parse_coordinate(number, other_unit), _parse_coordinate(number, ""))
    return min(readings, key=lambda position: abs(math.log((position + 1) / (other + 1))))


def _parse_coordinate(number: str, unit: str) -> int:
    return round(float(number.replace(",", "")) * _UNIT_MULTIPLIERS[unit[:1].lower()])


def _normalize_chromosome_name(name: str) -> str:
    if len(name) > _MAX_UPPERCASED_NAME_LENGTH:
        return name
    return "MT" if name.upper() == "M" else name.upper()


def build_variant_url_parameters(variant: pd.Series, build: str | None) -> dict[str, str]:
    """Return the query parameters that open a variant on the variant page.

    Args:
        variant: A row with `chrom` and `pos`.
        build: The genome build, which may be missing.
    """
    return GenomicRegion.from_position(variant["chrom"], variant["pos"], build).url_parameters


def find_variant_positions(variant_id: str) -> list[GenomicRegion]:
    """Return a variant's position on each build that has it.

    Args:
        variant_id: An rsID or any other variant ID, in any case.
    """
    rsid_match = re.fullmatch(r"rs ?(\d{1,15})", variant_id, re.IGNORECASE)
    if rsid_match:
        return _convert_to_regions(
            run_lookup_query(queries.POSITIONS_BY_RSID, rs=int(rsid_match[1]))
        )
    return _convert_to_regions(run_lookup_query(queries.POSITIONS_BY_NAME, name=variant_id.lower()))


def _convert_to_regions(rows: pd.DataFrame) -> list[GenomicRegion]:
    return [GenomicRegion.from_position(row.chrom, row.pos, row.build) for row in rows.itertuples()]


def get_requested_region() -> GenomicRegion | None:
    """Return the region that the query parameter `at` or `variant` names.

    Returns:
        With neither parameter, the most significant locus of any study, or None if there is none.

    Raises:
        InterlociError: If the parameter is neither coordinates nor a known variant ID.
    """
    parameters = st.query_params
    if "at" not in parameters and "variant" not in parameters:
        return next(iter(_convert_to_regions(run_lookup_query(queries.TOP_LOCUS))), None)
    text = parameters.get("at") or parameters.get("variant", "")
    region = parse_region(text) if "at" in parameters else None
    if region:
        most_common_build = run_lookup_query(queries.BUILDS)["build"].get(0, "")
        return region.with_build(parameters.get("build", most_common_build))
    for region in find_variant_positions(text):
        if parameters.get("build", region.build) == region.build:
            return region
    raise InterlociError(
        f"“{text[:100]}” is not a known variant ID or a genomic position. Use the search box."
    )
