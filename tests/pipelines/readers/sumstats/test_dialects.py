"""Each program's layout gives the same association, and an ambiguous layout names its remedy."""

import pyarrow as pa
import pytest

from pipelines.readers.sumstats.dialects import SumstatsFile
from pipelines.readers.sumstats.reader import RowCounts, open_sumstats
from warehouse.common.errors import InterlociError

# Every file below has beta = 0.15 (SE 0.02) for G against A at 1:100, so p = 6.382e-14.
EXPECTED_VARIANT = {"chrom": "1", "pos": 100, "effect_allele": "G", "other_allele": "A"}
EXPECTED_STATISTICS = {"beta": 0.15, "se": 0.02, "neglog10p": 13.195}
REGENIE = "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA\n"
REGENIE_ROW = "1 100 rs1 A G 0.3 500 {} 0.15 0.02 56.25 13.195 NA\n"
NO_SPLIT = (
    "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA.Y1 SE.Y1 LOG10P.Y1 "
    "BETA.Y2 SE.Y2 LOG10P.Y2\n"
    "1 100 rs1 A G 0.3 500 ADD 0 1 0 0.15 0.02 13.195\n1 200 rs2 A G 0.3 500 ADD 0 1 0 31 3 NA\n"
)
HTP = (
    "Name Chr Pos Ref Alt Trait Model Effect LCI_Effect UCI_Effect Pval AAF Num_Cases "
    "Num_Controls Info\nrs1 1 100 A G y {} 6.382e-14 0.3 {}\n"
)
PAN_UKB = (
    "chr pos ref alt af_meta beta_meta se_meta {p}_meta af_EUR beta_EUR se_EUR {p}_EUR "
    "low_confidence_EUR\n1 100 A G 0.3 0.15 0.02 {value} 0.2 NA NA NA false\n"
)
NEALE = (
    "variant minor_allele minor_AF n_complete_samples AC beta se pval\n"
    "1:100:A:G A 0.3 500 700 0.15 0.02 6.382e-14\n"
)
TENSORQTL = (
    "phenotype_id variant_id af pval_nominal slope slope_se\n"
    "GENE1 chr1_100_A_G_b37 0.3 1 0 0.02\nGENE2 chr1_100_A_G_b37 0.3 6.382e-14 0.15 0.02\n"
)
STATISTICS = "0.15 0.02 6.382e-14\n"
MUNGED = f"SNP CHR BP A1 A2 FRQ BETA SE P\nrs1 1 100 A G 0.3 {STATISTICS}"
PLINK2 = "#CHROM POS ID REF ALT A1 TEST OBS_CT BETA SE P\n"
PLAIN = f"SNP CHR BP EA NEA BETA SE P\nrs1 1 100 G A {STATISTICS}"

# By case: the content, the options, and the expected frequency and sample size.
LAYOUTS = {
    "neale": (NEALE, {}, 0.7, 500),
    "tensorqtl": (TENSORQTL, {"sample": "GENE2"}, 0.3, None),
    "tensorqtl, by trait": (TENSORQTL, {"trait": "GENE2"}, 0.3, None),
    "ID only": (f"ID BETA SE P\n1:100:G:A {STATISTICS}", {"id_effect_allele": "first"}, None, None),
    "other allele in ID": (f"ID A1 BETA SE P\n1:100:G:A G {STATISTICS}", {}, None, None),
    "pan-ukb, p": (PAN_UKB.format(p="pval", value=6.382e-14), {}, 0.3, None),
    "pan-ukb, ln p": (PAN_UKB.format(p="pval", value=-30.383), {"n": 9}, 0.3, 9),
    "pan-ukb, -log10 p": (PAN_UKB.format(p="neglog10_pval", value=13.195), {}, 0.3, None),
    "failed test": (
        REGENIE + REGENIE_ROW.format("ADD") + "1 200 rs2 A G 0.1 500 ADD 31 3 NA NA TEST_FAIL\n",
        {},
        0.3,
        500,
    ),
    "only a dominant test": (REGENIE + REGENIE_ROW.format("DOM"), {}, 0.3, 500),
    "marginal test beside an interaction": (
        REGENIE
        + "1 100 rs1 A G 0.3 500 ADD-INT_SNP 0 1 0 0 NA\n"
        + REGENIE_ROW.format("ADD-CONDTL"),
        {},
        0.3,
        500,
    ),
    "no-split": (NO_SPLIT, {"sample": "Y2"}, 0.3, 500),
    "htp": (HTP.format("ADD-WGR-LR 0.15 0.1108 0.1892", "500 NA MAC=300"), {}, 0.3, 500),
    "htp, Firth": (HTP.format("ADD-FIRTH 1.16183 1.11717 1.20828", "200 300 NA"), {}, 0.3, 500),
    "htp, saddlepoint": (
        HTP.format("ADD-WGR-SPA 1.3 1.2 1.4", "200 300 REGENIE_BETA=0.15;REGENIE_SE=0.02;SE=0.04"),
        {},
        0.3,
        500,
    ),
    "rvtests, meta": (
        "##ProgramName=Rvtests\nCHROM POS REF ALT N_INFORMATIVE AF U_STAT SQRT_V_STAT ALT_EFFSIZE "
        "PVALUE\n1 100 A G 500:200:300 0.3:0.4:0.2 375 50 0.15 6.382e-14\n",
        {},
        0.3,
        500,
    ),
    "rvtests, Wald": (
        "CHROM POS REF ALT N_INFORMATIVE Test Beta SE Pvalue\n"
        f"1 100 A G 500 1:100 {STATISTICS}1 100 A G 500 age 0 1 1\n",
        {},
        None,
        500,
    ),
    "daner": (
        "CHR SNP BP A1 A2 FRQ_A_200 FRQ_U_300 OR SE P\n"
        "1 rs1 100 G A 0.4 0.3 1.16183 0.02 6.382e-14\n",
        {},
        0.3,
        500,
    ),
    "pheweb": (
        "chrom pos ref alt rsids nearest_genes pval beta sebeta af maf num_samples\n"
        "1 100 A G rs1,rs9 ABC 6.382e-14 0.15 0.02 0.7 0.3 500\n",
        {},
        0.7,
        500,
    ),
    "METAL beside ALT": (
        f"SNP CHR POS REF ALT Allele1 Allele2 Effect StdErr P\nrs1 1 100 G A g a {STATISTICS}",
        {},
        None,
        None,
    ),
    "mungesumstats": (MUNGED, {"format": "mungesumstats"}, 0.3, None),
}


def read_sumstats(directory, content, study_build="GRCh37", name="s.txt", **options):
    """Return the reader of a file that holds `content`, its kept rows and their counts."""
    (directory / name).write_text(content)
    spec = SumstatsFile(**{"trait": "y", "file": name} | options)
    reader = open_sumstats(spec, directory, study_build)
    tables, counts = [], RowCounts()
    for table, chunk_counts in map(reader.clean_chunk, reader.table.iter_chunks()):
        tables.append(table)
        counts.add_counts(chunk_counts)
    return reader, pa.concat_tables(tables).to_pylist(), counts


@pytest.mark.parametrize("case", LAYOUTS)
def test_every_layout_gives_the_same_association(tmp_path, case):
    content, options, eaf, sample_size = LAYOUTS[case]
    spreadsheet_content = "".join(
        ";".join(f'"{cell}"' for cell in line.split(" ")) + "\r\n" for line in content.splitlines()
    )
    for text in (content.replace(" ", "\t"), spreadsheet_content):
        _, (row,), _ = read_sumstats(tmp_path, text, **options)
        assert {name: row[name] for name in EXPECTED_VARIANT} == EXPECTED_VARIANT
        for name, expected in (EXPECTED_STATISTICS | {"eaf": eaf, "n": sample_size}).items():
            assert row[name] == (expected and pytest.approx(expected, rel=1e-3)), name


@pytest.mark.parametrize(
    ("content", "options", "expected_message"),
    [
        (MUNGED, {}, "Set `format: mungesumstats` for A2, or `format: table` for A1"),
        ("," + MUNGED.replace(" ", ",").replace("rs1", "0,rs1"), {}, "`format: table` for A1"),
        (
            MUNGED.replace("FRQ", "FRQ_A_200 FRQ_U_300").replace("0.3", "0.4 0.3"),
            {},
            "`format: daner` for A1",
        ),
        (NEALE, {"columns": {"effect_allele": "minor_allele"}}, "for the ID's second allele"),
        (f"ID BETA SE P\n1:100:A:G {STATISTICS}", {}, "set `id_effect_allele: second`"),
        (f"ID REF ALT coded BETA SE P\nrs1 A G a {STATISTICS}", {}, "both `coded` and `ALT`"),
        (TENSORQTL, {}, r"several phenotypes \(GENE1, GENE2\). Set `sample`"),
        (TENSORQTL.replace("chr1_100_A_G_b37", "rs1"), {}, "do not show the effect allele"),
        (NO_SPLIT, {}, "results for Y1, Y2. Set `sample`"),
        (REGENIE + REGENIE_ROW.format("DOM") + REGENIE_ROW.format("REC"), {}, "Set `test`"),
        (REGENIE + REGENIE_ROW.format("ADD-INT_SNP"), {}, "not a marginal effect"),
        (
            f"{PLINK2}1 100 rs1 A G G ADD 500 {STATISTICS}1 100 rs1 A G G ADDxAGE 500 0 1 1\n",
            {},
            "not a marginal effect",
        ),
        ("variant_id b_g b_g_se pval_g b_gi\nrs1 0 1 1 0\n", {}, "not a marginal effect"),
        (PLAIN.replace("6.382e-14", "-30.383"), {}, "looks like ln p.*ln_p: P"),
        (PLAIN.replace("6.382e-14", "-30.383"), {"columns": {"log10p": "P"}}, "looks like ln p"),
        (PLAIN.replace(" 100 ", " 100.000 "), {}, "`BP` has points that could mark thousands"),
        (PLAIN.replace("0.15", "1.16183"), {}, "looks like odds ratios"),
        ("SNP EA Effect P\na G 1.1 .1\nb G 0.9 .1\nc G 1.2 .1\n", {}, "If not, set.*beta: Effect"),
    ],
)
def test_an_ambiguous_or_conditional_result_is_refused(
    tmp_path, content, options, expected_message
):
    with pytest.raises(InterlociError, match=expected_message):
        read_sumstats(tmp_path, content, **options)


def test_the_advised_options_settle_an_ambiguity(tmp_path):
    assert read_sumstats(tmp_path, MUNGED, format="table")[1][0]["effect_allele"] == "A"
    content = "SNP EA Effect P\na G 1.1 .1\nb G 0.9 .1\nc G 1.2 .1\n"
    assert read_sumstats(tmp_path, content, columns={"beta": "Effect"})[1][0]["beta"] == 1.1


def test_a_multiallelic_row_is_against_the_allele_that_has_no_row(tmp_path):
    tested = [(100, "A"), (100, "T"), (200, "T")]
    content = "".join(f"1 {pos} . A G,T {allele} ADD 500 {STATISTICS}" for pos, allele in tested)
    _, rows, counts = read_sumstats(tmp_path, (PLINK2 + content).replace(" ", "\t"))
    assert [row["variant"] for row in rows] == ["1:100:G:A", "1:100:G:T"]
    assert "1: the site has several alleles" in counts.format_summary()


def test_gemmas_unplaced_markers_are_kept_and_can_be_placed(tmp_path):
    content = f"chr rs ps allele1 allele0 beta se p_wald\n-9 rs1 -9 G A {STATISTICS}"
    (tmp_path / "g.bim").write_text("1 rs1 0 100 A G\n")
    for options, expected in (({}, ("0", 0)), ({"variants": "g.bim"}, ("1", 100))):
        _, (row,), _ = read_sumstats(tmp_path, content, **options)
        assert (row["chrom"], row["pos"], row["beta"]) == (*expected, 0.15)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["snp_1", "snp_500"], ("0", 0)),
        (["rs5:100", "rs6:200"], ("0", 0)),
        (["1_1", "1_2"], ("0", 0)),
        (["1_100", "chrX_200"], ("1", 100)),
    ],
)
def test_only_an_id_with_a_chromosome_gives_a_position(tmp_path, ids, expected):
    content = "SNP EA NEA P\n" + "".join(f"{variant} G A 0.5\n" for variant in ids)
    first_row = read_sumstats(tmp_path, content)[1][0]
    assert (first_row["chrom"], first_row["pos"]) == expected


def test_the_report_names_what_is_absent_and_unused(tmp_path):
    reader, _, counts = read_sumstats(tmp_path, "SNP EA NEA slope P\nrs1 G A 0.1 0.5\n")
    assert "No row has an effect size" in counts.format_summary()
    assert "No row has a sample size" in counts.format_summary()
    assert "Columns not used: slope." in reader.missing_column_notes
    assert read_sumstats(tmp_path, PLAIN, n=9)[2].format_summary() == "1 rows kept."


def test_roman_x_does_not_depend_on_its_chunk(tmp_path):
    rows = "".join(f"{index:0200} chrX {index + 1} G A 0.5\n" for index in range(60_000))
    path = tmp_path / "s.txt"
    path.write_text(f"SNP CHR BP EA NEA P\n{rows}last chrXI 1 G A 0.5\n")
    reader = open_sumstats(SumstatsFile(trait="y", file=path.name), tmp_path, None)
    first_chunk, *later_chunks = reader.table.iter_chunks()
    assert later_chunks
    assert reader.clean_chunk(first_chunk)[0]["chrom"].unique().to_pylist() == ["10"]


def test_metadata_gives_the_build_coordinates_and_samples(tmp_path):
    (tmp_path / "b38.tsv.gz-meta.yaml").write_text(
        "genome_assembly: GRCh37\ncoordinate_system: 0-based\ngwas_id: GCST1\n"
        "samples: [{sample_size: 200, case_control_study: true}, {sample_size: 300}]\n"
    )
    reader, (row,), _ = read_sumstats(tmp_path, PLAIN, None, name="b38.tsv")
    assert (reader.build, reader.kind, row["pos"], row["n"]) == ("GRCh37", "binary", 101, 500)
    assert len(reader.spec.list_input_files(tmp_path)) == 2
    with pytest.raises(InterlociError, match="it is on GRCh37, and the study is on GRCh38"):
        read_sumstats(tmp_path, PLAIN, "GRCh38", name="b38.tsv")


@pytest.mark.parametrize(
    ("name", "header", "study_build", "options", "expected"),
    [
        ("hg19.txt", "", None, {}, "GRCh37"),
        ("hg19.txt", "# build GRCh38\n", None, {}, "GRCh38"),
        ("hg19.txt", "", "GRCh38", {"build": "GRCh38"}, "GRCh38"),
        ("hg19_lifted.txt", "", "GRCh38", {}, "GRCh38"),
        ("cage_b37.txt", "", "GRCm39", {}, "GRCm39"),
        ("s.txt", "# from GRCh38, lifted over to GRCh37\n", None, {}, "GRCh37"),
    ],
)
def test_a_name_never_outranks_a_stated_build(
    tmp_path, name, header, study_build, options, expected
):
    assert (
        read_sumstats(tmp_path, header + PLAIN, study_build, name, **options)[0].build == expected
    )


def test_a_chain_gives_the_files_build_and_must_run_towards_the_studys(tmp_path):
    (tmp_path / "c.chain").write_text(
        "chain 1 chr1 249250621 + 0 1000 chr1 248956422 + 50 1050 1\n1000\n\n"
    )
    reader, (row,), _ = read_sumstats(tmp_path, PLAIN, "GRCh38", chain="c.chain")
    assert (reader.build, row["pos"]) == ("GRCh37", 150)
    with pytest.raises(InterlociError, match=r"GRCh37 to GRCh38\. Use one from GRCh38 to GRCh37"):
        read_sumstats(tmp_path, PLAIN, "GRCh37", chain="c.chain", build="GRCh38")
