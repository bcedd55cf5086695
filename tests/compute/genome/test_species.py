"""Tests of the table of species and builds, and of genome labels."""

import pytest

from compute.genome.chromosomes import map_chromosome_names
from compute.genome.species import (
    SPECIES,
    detect_builds,
    find_species_by_name,
    get_stated_build,
    infer_species_name,
    make_genome_label,
    normalize_build_name,
)


def test_every_build_name_identifies_its_build_and_species():
    for species in SPECIES.values():
        for build in species.builds:
            assert detect_builds(build.name) == {build.name}
            assert infer_species_name(build.name) == species.name


@pytest.mark.parametrize(
    ("species", "codes", "expected"),
    [
        ("human", "22 23 24 25 26 PAR1 XY", "22 X Y X MT X X"),
        ("mouse", "19 20 21 23", "19 X Y X"),
        ("rat", "20 21 22 24", "20 X Y MT"),
        ("cattle", "23 29 30 33", "23 29 X MT"),
        ("pig", "18 19 23", "18 X X"),
        ("sheep", "26 27", "26 X"),
        ("dog", "23 38 39 41", "23 38 X X"),
        ("chicken", "23 chrZ 40", "23 Z Z"),
        ("fly", "chr2L 4 23", "2L 4 X"),
        ("worm", "1 chrV X MtDNA", "I V X MT"),
        ("yeast", "chrX chrXVI Mito 23", "10 16 MT 10"),
        ("arabidopsis", "Chr5 ChrC Pt ChrM", "5 PT PT MT"),
        ("maize", "chr10 Pt", "10 PT"),
        ("rice", "chr01 12", "1 12"),
        ("other", "23 X", "23 X"),
    ],
)
def test_species_decides_each_chromosome_code_on_its_own(species, codes, expected):
    label = make_genome_label(None, species)
    names = [map_chromosome_names([code], label)[code] for code in codes.split()]
    assert names == expected.split()


@pytest.mark.parametrize(
    ("build", "species", "normalized"),
    [("mm10", "mouse", "GRCm38"), ("Panel-2", "mouse", "panel-2"), (None, "cattle", "")],
)
def test_genome_label_keeps_build_and_species(build, species, normalized):
    label = make_genome_label(build, species)
    assert get_stated_build(label) == build
    assert infer_species_name(label) == species
    assert normalize_build_name(label) == normalized


@pytest.mark.parametrize("name", ["Mouse", "Mus musculus", "mus_musculus", "M. musculus"])
def test_species_is_found_by_common_or_scientific_name(name):
    assert find_species_by_name(name) is SPECIES["mouse"]


def test_diagnosis_code_in_a_file_name_is_not_the_yeast_build():
    assert not detect_builds("R64.gwas.imputed_v3.both_sexes.tsv")
    assert detect_builds("Saccharomyces_cerevisiae.R64-1-1.110.gtf") == {"R64"}
