"""Annotation files in which a column, a build or a gene could be mistaken for another."""

import pandas as pd
import pytest

from compute.genome.alleles import match_variants
from pipelines.readers.annotations.catalogue import read_catalogue
from pipelines.readers.annotations.epigenome import _get_labels
from pipelines.readers.annotations.genes import read_genes
from pipelines.readers.annotations.intervals import AnnotationFile, IntervalFile, read_intervals
from pipelines.readers.annotations.variant_tables import read_eqtls
from pipelines.readers.annotations.weights import WeightsFile, read_score_weights
from warehouse.common.errors import InterlociError

VARIANTS = pd.DataFrame(
    {"variant": ["snp_1"], "chrom": "1", "pos": 100, "effect_allele": "G", "other_allele": "A"}
)


def format_exon(gene, transcript, start):
    attributes = f'gene_id "{gene}"; transcript_id "{transcript}";'
    return f"chr1\tsource\texon\t{start}\t{start + 99}\t.\t+\t.\t{attributes}\n"


def test_distant_copies_in_a_gtf_without_gene_features_stay_apart(tmp_path):
    exons = [
        *(("LONG", "t1", start) for start in (1000, 900_000)),
        ("LONG", "t2", 5000),
        *(("SAME_ID", "t3", start) for start in (1000, 2000, 50_000_000)),
        ("TANDEM", "t4", 1000),
        ("TANDEM", "t4_dup1", 90_000),
    ]
    (tmp_path / "g.gtf").write_text("".join(format_exon(*exon) for exon in exons))
    genes = read_genes(IntervalFile(file="g.gtf"), tmp_path, None).rows
    assert genes[["gene", "first_pos", "last_pos"]].to_numpy().tolist() == [
        ["LONG", 1000, 900_099],
        ["SAME_ID", 1000, 2099],
        ["SAME_ID", 50_000_000, 50_000_099],
        ["TANDEM", 1000, 1099],
        ["TANDEM", 90_000, 90_099],
    ]


def test_a_lifted_gtf_is_on_the_build_that_it_was_mapped_to(tmp_path):
    header = "##description: the human genome (GRCh38), version 44, mapped to GRCh37 with backmap\n"
    (tmp_path / "g.gtf").write_text(header + format_exon("A", "t", 1))
    assert read_genes(IntervalFile(file="g.gtf"), tmp_path, None).build == "GRCh37"
    with pytest.raises(InterlociError, match="it is on GRCh37"):
        read_genes(IntervalFile(file="g.gtf"), tmp_path, "GRCh38")


def test_a_weight_with_several_inferred_other_alleles_matches(tmp_path):
    (tmp_path / "w.txt").write_text(
        "hm_chr\thm_pos\teffect_allele\teffect_weight\thm_inferOtherAllele\n1\t100\tA\t0.5\tC/G\n"
    )
    weights = read_score_weights(WeightsFile(file="w.txt"), tmp_path, None).rows
    assert match_variants(VARIANTS, weights)[["row", "sign"]].to_numpy().tolist() == [[0, -1]]


def test_eqtls_use_the_stable_gene_id_and_match_a_numbered_variant_id(tmp_path):
    (tmp_path / "e.tsv").write_text("variant\tgene\tgene_id\tp\nsnp_1\tABC\tENSG01.2\t0.01\n")
    eqtls = read_eqtls(AnnotationFile(file="e.tsv"), tmp_path, None, VARIANTS)
    assert eqtls["gene"].tolist() == ["ENSG01"]


def test_chromatin_states_may_be_the_first_column(tmp_path):
    (tmp_path / "s.tsv").write_text("state\tchrom\tstart\tend\nEnh\t1\t1\t9\n")
    spec = IntervalFile(file="s.tsv")
    rows = read_intervals(spec.resolve_file(tmp_path), spec, None).rows
    assert _get_labels(rows).tolist() == ["Enh"]


def test_a_catalogues_own_build_names_its_chromosomes(tmp_path):
    (tmp_path / "c.tsv").write_text("# GRCh38\nchrom\tpos\n23\t100\n")
    catalogue = read_catalogue(IntervalFile(file="c.tsv"), tmp_path, None)
    assert catalogue.rows["chrom"].tolist() == ["X"]


def test_the_advice_for_a_gtf_that_counts_from_zero_works(tmp_path):
    (tmp_path / "g.gtf").write_text(format_exon("A", "t", 0))
    with pytest.raises(InterlociError, match="set `one_based: false`"):
        read_genes(IntervalFile(file="g.gtf"), tmp_path, None)
    genes = read_genes(IntervalFile(file="g.gtf", one_based=False), tmp_path, None).rows
    assert genes["first_pos"].tolist() == [1]
