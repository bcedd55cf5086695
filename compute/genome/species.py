"""The table of species and their genome builds.

A genome label is the text that readers receive as `build`. It is a build's name, followed by the
species in parentheses where the name does not identify it: `GRCm39`, `panel-v2 (mouse)`, or
`unknown build (mouse)`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

HUMAN = "human"
OTHER_SPECIES = "other"  # a non-human species that is not in the table
_UNKNOWN_BUILD = "unknown build"
_QUALIFIED_LABEL = re.compile(r"(?P<build>.*) \((?P<species>[a-z]+)\)")


@dataclass(frozen=True)
class Build:
    """A genome assembly.

    Attributes:
        name: The canonical name.
        pattern: A regular expression that matches its names, ignoring letter case.
        first_chromosome_length: The length of chromosome 1 in base pairs, which identifies the
            build in a VCF header or a chain. None if an unplaced contig could have that length.
    """

    name: str
    pattern: str
    first_chromosome_length: int | None = None


@dataclass(frozen=True)
class Species:
    """A species.

    Attributes:
        name: The value of the study key `species`.
        scientific_name: The binomial name, which `species` also accepts.
        autosome_count: The number of autosomes, or None if they are not numbered consecutively.
        chromosome_codes: The canonical name of each chromosome that files write differently.
        builds: Its assemblies.
    """

    name: str
    scientific_name: str
    autosome_count: int | None
    chromosome_codes: Mapping[str, str] = field(default_factory=dict)
    builds: tuple[Build, ...] = ()


_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
ROMAN_NUMERAL_CODES = {
    "X" * (number // 10) + _ROMAN_UNITS[number % 10]: str(number) for number in range(1, 40)
}
_PLASTID_CODES = dict.fromkeys(("C", "c", "Pltd", "chloroplast"), "PT")


def number_sex_chromosomes(
    autosome_count: int, sex_chromosomes: tuple[str, str] = ("X", "Y")
) -> dict[str, str]:
    """Return PLINK's codes for X, Y, the pseudoautosomal region (which is on X) and MT.

    Args:
        autosome_count: The number of autosomes, which the codes follow.
        sex_chromosomes: The names of the two sex chromosomes.
    """
    names = (*sex_chromosomes, sex_chromosomes[0], "MT")
    return {str(number): name for number, name in enumerate(names, start=autosome_count + 1)}


# Without `--chr-set`, PLINK writes these codes for the named chromosomes of any species.
_DEFAULT_PLINK_CODES = number_sex_chromosomes(22)


def _define_mammal(name: str, scientific_name: str, autosome_count: int, *builds: Build) -> Species:
    codes = number_sex_chromosomes(autosome_count)
    if autosome_count < 22:
        codes = _DEFAULT_PLINK_CODES | codes | {"23": "X"}
    return Species(name, scientific_name, autosome_count, codes, builds)


_ALL_SPECIES = (
    _define_mammal(
        HUMAN,
        "Homo sapiens",
        22,
        Build("NCBI36", "ncbi36|hg18|b36|build ?36", 247_249_719),
        Build("GRCh37", "grch37|hg19|b37|hs37|g1k_v37|build ?37", 249_250_621),
        Build("GRCh38", "grch38|hg38|b38|hs38|build ?38", 248_956_422),
        Build("CHM13", "chm13|hs1", 248_387_328),
    ),
    _define_mammal(
        "mouse",
        "Mus musculus",
        19,
        Build("NCBIM37", "ncbim37|mgscv37|mm9", 197_195_432),
        Build("GRCm38", "grcm38|mm10", 195_471_971),
        Build("GRCm39", "grcm39|mm39", 195_154_279),
    ),
    _define_mammal(
        "rat",
        "Rattus norvegicus",
        20,
        Build("Rnor_5.0", "rnor_?5|rn5", 290_094_216),
        Build("Rnor_6.0", "rnor_?6|rn6", 282_763_074),
        Build("mRatBN7.2", "mratbn7|rn7", 260_522_016),
        Build("GRCr8", "grcr8|rn8", 270_518_180),
    ),
    _define_mammal(
        "cattle",
        "Bos taurus",
        29,
        Build("UMD3.1", "umd_?3|bostau[68]", 158_337_067),
        # Versions 1.2, 1.3 and 2.0 have the same coordinates on the autosomes and X.
        Build("ARS-UCD1.2", "ars[-_]?ucd[12]|bostau9", 158_534_110),
    ),
    _define_mammal(
        "pig",
        "Sus scrofa",
        18,
        Build("Sscrofa10.2", "sscrofa_?10|susscr3", 315_321_322),
        Build("Sscrofa11.1", "sscrofa_?11|susscr11", 274_330_532),
    ),
    _define_mammal(
        "sheep",
        "Ovis aries",
        26,
        Build("Oar_v3.1", "oar_?v?3|oviari3", 275_612_895),
        Build("Oar_v4.0", "oar_?v?4|oviari4", 275_406_953),
        Build("Oar_rambouillet_v1.0", "oar_rambouillet_v1"),
        Build("ARS-UI_Ramb_v2.0", "ars-ui_ramb_v[23]", 278_617_202),
    ),
    _define_mammal(
        "dog",
        "Canis lupus familiaris",
        38,
        Build("CanFam3.1", "canfam3", 122_678_785),
        Build("UU_Cfam_GSD_1.0", "uu_cfam_gsd|canfam4", 123_556_469),
        Build("Dog10K_Boxer_Tasha", "dog10k_boxer_tasha|canfam6", 122_014_068),
        Build("ROS_Cfam_1.0", "ros_cfam", 123_313_939),
    ),
    Species(
        "chicken",
        "Gallus gallus",
        39,
        number_sex_chromosomes(39, ("Z", "W")),
        (
            Build("Gallus_gallus-5.0", "gallus_gallus-5|galgal5", 196_202_544),
            Build("GRCg6a", "grcg6|galgal6", 197_608_386),
            Build("GRCg7b", "grcg7b", 196_449_156),
        ),
    ),
    Species(
        "fly",
        "Drosophila melanogaster",
        None,
        _DEFAULT_PLINK_CODES | {"mitochondrion_genome": "MT"},
        (Build("BDGP5", "bdgp5|dm3", 23_011_544), Build("BDGP6", "bdgp6|dm6", 23_513_712)),
    ),
    Species(
        "worm",
        "Caenorhabditis elegans",
        5,
        _DEFAULT_PLINK_CODES | dict(zip("123456", [*_ROMAN_UNITS[1:6], "X"], strict=True)),
        (
            Build("WBcel215", "wbcel215|ws220|ce10", 15_072_423),
            Build("WBcel235", "wbcel235|ce11", 15_072_434),
        ),
    ),
    Species(
        "yeast",
        "Saccharomyces cerevisiae",
        16,
        # PLINK takes chromosome X, the tenth, for a sex chromosome and writes it as 23.
        ROMAN_NUMERAL_CODES | {"17": "MT", "23": "10", "26": "MT"},
        # R64 is also an ICD-10 code, so within a file name it needs its release, as in R64-1-1.
        (Build("sacCer2", "saccer2"), Build("R64", r"saccer3|s288c|r64(?=[-_.]\d[-_.]\d|\s|$)")),
    ),
    Species(
        "arabidopsis",
        "Arabidopsis thaliana",
        5,
        _PLASTID_CODES,
        (Build("TAIR10", "tair_?(9|10)", 30_427_671),),
    ),
    Species(
        "maize",
        "Zea mays",
        10,
        _PLASTID_CODES,
        (
            Build("B73_RefGen_v2", "agpv2|refgen_?v2", 301_354_135),
            Build("B73_RefGen_v3", "agpv3|refgen_?v3", 301_476_924),
            Build("B73_RefGen_v4", "agpv4|refgen_?v4|b73_?v4|reference-gramene-4", 307_041_717),
            Build("Zm-B73-REFERENCE-NAM-5.0", "agpv5|refgen_?v5|b73_?v5|nam-5", 308_452_471),
        ),
    ),
    Species(
        "rice",
        "Oryza sativa",
        12,
        _PLASTID_CODES,
        (Build("IRGSP-1.0", "irgsp[-_]?1|msu_?v?7", 43_270_923),),
    ),
    Species(OTHER_SPECIES, OTHER_SPECIES, None),
)
SPECIES = {species.name: species for species in _ALL_SPECIES}
_SPECIES_BY_BUILD = {build.name: species for species in _ALL_SPECIES for build in species.builds}
_BUILDS = [build for species in _ALL_SPECIES for build in species.builds]


def find_species_by_name(name: str) -> Species | None:
    """Return the species with a common or scientific name, or None if the table has none.

    Args:
        name: Such as `mouse`, `Mus musculus`, `mus_musculus` or `M. musculus`.
    """
    words = re.findall(r"[a-z]+", name.casefold())
    for species in _ALL_SPECIES:
        genus, *epithets = species.scientific_name.casefold().split()
        if words in ([species.name], [genus, *epithets], [genus[0], *epithets]):
            return species
    return None


def detect_builds(text: str) -> set[str]:
    """Return the builds that a text names, or implies by the length of chromosome 1.

    Args:
        text: A file header, file name or build label.
    """
    lengths = {int(length) for length in re.findall(r"length=(\d+)", text)}
    return {
        build.name
        for build in _BUILDS
        if build.first_chromosome_length in lengths
        or re.search(rf"(?<![a-z0-9])({build.pattern})(?![0-9])", text, re.IGNORECASE)
    }


def find_build_by_length(length: int) -> str | None:
    """Return the build whose chromosome 1 has `length` base pairs, or None if there is none."""
    return next((build.name for build in _BUILDS if build.first_chromosome_length == length), None)


def make_genome_label(build: str | None, species: str | None) -> str | None:
    """Return the genome label of a build and a species, or None if both are unknown.

    Args:
        build: A build's name as the user spelled it, or a genome label.
        species: A key of `SPECIES`.
    """
    if species is None or infer_species(build) is SPECIES[species]:
        return build
    return f"{get_stated_build(build) or _UNKNOWN_BUILD} ({species})"


def get_stated_build(label: str | None) -> str | None:
    """Return the build in the genome label `label` as it was spelled, or None if it has none."""
    build, _ = _split_label(label or "")
    return None if build in ("", _UNKNOWN_BUILD) else build


def normalize_build_name(label: str) -> str:
    """Return the canonical name of a known build, or any other build's name in lower case.

    Args:
        label: A genome label. For example, `hg19` gives `GRCh37`. One that states only a species
            gives an empty string.
    """
    build = get_stated_build(label) or ""
    builds = detect_builds(build)
    return builds.pop() if len(builds) == 1 else build.casefold()


def is_known_build(label: str | None) -> bool:
    """Return whether the genome label `label` names one build of the table."""
    return normalize_build_name(label or "") in _SPECIES_BY_BUILD


@lru_cache
def infer_species(label: str | None) -> Species | None:
    """Return the species that the genome label `label` states or implies, or None if unknown."""
    build, stated_species = _split_label(label or "")
    candidates = {_SPECIES_BY_BUILD[name].name for name in detect_builds(build)}
    return stated_species or (SPECIES[candidates.pop()] if len(candidates) == 1 else None)


def infer_species_name(label: str | None) -> str | None:
    """Return the name of the species of the genome label `label`, or None if it is unknown."""
    species = infer_species(label)
    return species.name if species else None


def _split_label(label: str) -> tuple[str, Species | None]:
    match = _QUALIFIED_LABEL.fullmatch(label)
    if match and match["species"] in SPECIES:
        return match["build"], SPECIES[match["species"]]
    return label, None
