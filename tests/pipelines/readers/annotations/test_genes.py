"""Tests of the gene annotation and interval readers."""

import pandas as pd
import pytest

from pipelines.readers.annotations.genes import parse_strands, read_genes
from pipelines.readers.annotations.intervals import IntervalFile, read_intervals
from warehouse.common.errors import InterlociError

GTF_LINE = 'chr7\tx\t{}\t{}\t{}\t.\t-\t.\tgene_id "ENSG00000000042.7"; gene_name "ABC1";\n'
SAME_GENE_BY_FORMAT = {
    "a.gtf": "#!x\n" + GTF_LINE.format("gene", 100, 200) + GTF_LINE.format("exon", 100, 120),
    "exons.gtf": GTF_LINE.format("exon", 100, 120) + GTF_LINE.format("exon", 180, 200),
    "a.gff3": "##gff-version 3\n"
    "7\tx\tgene\t100\t200\t.\t-\t.\tID=gene:ENSG00000000042;Name=ABC%31\n"
    "###\n7\tx\tmRNA\t100\t200\t.\t-\t.\tID=t1\n##FASTA\n>7\nACGT\n",
    "a.bed": 'track name="my genes"\nchr07\t99\t200\tABC1\t0\t-\tENSG00000000042\n',
    "a.csv": "Gene ID,Symbol,Chr,Start,End,Strand\nENSG00000000042.7,ABC1,7,1e+02,150,-1\n"
    "ENSG00000000042,ABC1,7,140,200,-1\nTotal,,14,240,350,-2\n",
}


@pytest.fixture
def load_genes(tmp_path):
    """A function that reads a gene annotation, after writing any `content` to the file."""

    def write_and_read(name, content=None, study_build=None, **options):
        if content:
            (tmp_path / name).write_text(content)
        return read_genes(IntervalFile(file=str(name), **options), tmp_path, study_build)

    return write_and_read


@pytest.mark.parametrize("name", SAME_GENE_BY_FORMAT)
def test_every_format_gives_the_same_first_and_last_base(load_genes, name):
    rows = load_genes(name, SAME_GENE_BY_FORMAT[name]).rows[
        ["gene", "symbol", "chrom", "first_pos", "last_pos", "strand"]
    ]
    assert rows.values.tolist() == [["ENSG00000000042", "ABC1", "7", 100, 200, "-"]]


def test_symbol_converted_to_a_date_is_blanked_or_rejected(load_genes):
    annotation = load_genes("a.csv", "id,symbol,chr,start,end\nENSG01,2-Sep,1,5,9\n")
    assert (annotation.rows["symbol"].isna().all(), annotation.notes[0][:9]) == (True, "1 symbols")
    with pytest.raises(InterlociError, match="turned into dates"):
        load_genes("b.csv", "symbol,chr,start,end\n1-Mar,1,5,9\n")


def test_real_annotations_give_known_counts_and_positions(load_genes, data):
    for name, options, expected_count, titin_span in [
        ("ensembl_genes.grch37.tsv.gz", {}, 63_677, [179390716, 179695529]),
        ("ensembl_genes.grch38.tsv.gz", {}, 69_299, [178525989, 178830802]),
        ("genes-v36-hg19.bed.gz", {"one_based": True}, 20_467, [179390716, 179695529]),
    ]:
        rows = load_genes(data / "annotation" / name, **options).rows
        assert (len(rows) if options else rows["gene"].nunique()) == expected_count
        titin = rows[rows["gene"] == "ENSG00000155657"][
            ["symbol", "chrom", "first_pos", "last_pos"]
        ]
        assert titin.values.tolist() == [["TTN", "2", *titin_span]]
    assert len(load_genes(data / "geuvadis-chr22/gencode.v19.annotation.chr22.gtf.gz").rows) == 1206
    with pytest.raises(InterlociError, match="it is on GRCh38, and the study is on GRCh37"):
        load_genes(data / "annotation/ensembl_genes.grch38.tsv.gz", study_build="GRCh37")


def test_real_peak_files_give_one_based_coordinates(data):
    directory = data / "geuvadis-chr22/epigenome"
    peaks_by_name = {}
    for path in [*directory.glob("*Peak.gz"), *directory.glob("*.bed.gz")]:
        spec = IntervalFile(file=path.name)
        intervals = read_intervals(spec.resolve_file(directory), spec, "GRCh37")
        peaks_by_name[path.name[:16]] = intervals.coordinates
    assert {chrom for peaks in peaks_by_name.values() for chrom in peaks["chrom"]} == {"22"}
    dnase_peaks = peaks_by_name["wgEncodeAwgDnase"][["first_pos", "last_pos"]]
    assert [17171466, 17171615] in dnase_peaks.values.tolist()


def test_genes_must_share_a_chromosome_with_the_genotypes(lab):
    lab.add_simulated_study("one", genes="g.bed")
    (lab.studies_directory / "g.bed").write_text("2L\t0\t9\tdpp\n")
    assert "It has 2L; the genotypes have 1, 2, 10" in lab.run_command(
        "check", expect_success=False
    )
    assert "shares no chromosome" in lab.refresh_without_dagster("one")[0].message
    (lab.studies_directory / "g.bed").write_text("chr2\t0\t9\tdpp\n")
    assert lab.refresh_without_dagster("one") == []
    assert lab.query_rows("SELECT gene, chrom, first_pos FROM genes") == [("dpp", "2", 1)]


def test_a_strand_is_read_as_a_sign_or_in_any_spelling_of_a_number(tmp_path):
    strands = ["+", "1.0", "+1", "-", "-1.0", "\N{MINUS SIGN}1", "\N{MINUS SIGN}", ".", "0"]
    rows = "".join(f"G{index},1,100,200,{strand}\n" for index, strand in enumerate(strands))
    (tmp_path / "g.csv").write_text(f"gene,chr,start,end,strand\n{rows}", encoding="utf-8")
    genes = read_genes(IntervalFile(file="g.csv"), tmp_path, None).rows
    assert "".join(genes["strand"].fillna("?")) == "+++----??"


def test_strands_are_parsed_from_a_concatenated_series():
    cells = pd.concat([pd.Series(["+", "-1"]), pd.Series(["1", "-"])])
    assert parse_strands(cells).tolist() == ["+", "-", "+", "-"]
