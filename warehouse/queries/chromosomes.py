"""Translate a chromosome name that a user types to the name under which it is stored."""

from compute.genome.species import infer_species, number_sex_chromosomes

_HUMAN_AUTOSOME_COUNT = 22


def get_stored_chromosome(name: str, build: str) -> str:
    """Return the canonical name of a chromosome, such as `X` for PLINK's `23` in a human study.

    Args:
        name: The name, without a `chr` prefix.
        build: A study's `genome`. If it implies no species, PLINK's default codes apply.
    """
    species = infer_species(build)
    codes = species.chromosome_codes if species else number_sex_chromosomes(_HUMAN_AUTOSOME_COUNT)
    return codes.get(name, name)
