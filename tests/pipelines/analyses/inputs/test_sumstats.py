"""The `sumstats` analysis: importing summary statistics from other programs."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.genome.alleles import align_alleles, flip_effect_signs
from testing.workspace import WorkspaceDriver

HEADER = "SNP CHR BP EA NEA BETA SE P\n"
ROWS = "rs1 1 100 T C 0.2 0.1 0.0455\nrs2 2 200 T G -0.3 0.1 0.0027\nrs3 X 300 T A 0.1 0.1 0.317\n"
EXPECTED_ROWS = [
    ("rs1", "1", 100, "T", "C", 0.2),
    ("rs2", "2", 200, "T", "G", -0.3),
    ("rs3", "X", 300, "T", "A", 0.1),
]
ROW_QUERY = (
    "SELECT variant, chrom, pos, effect_allele, other_allele, round(beta, 3) FROM associations"
)


def import_sumstats(lab, content, study_build="GRCh37", name="s.txt", **options):
    """Import `content`, as text or bytes, as the trait `y`, and return the text of any errors."""
    (lab.studies_directory / name).write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    lab.write_study("s", build=study_build, sumstats=[{"trait": "y", "file": name, **options}])
    return " ".join(map(str, lab.refresh_without_dagster("s")))


def get_outcome_counts(lab, trait="y"):
    return dict(lab.query_rows("SELECT outcome, n FROM variant_counts WHERE trait = ?", trait))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (HEADER + ROWS, {}),
        (
            HEADER
            + "".join(ROWS.splitlines(True)[::-1]).replace(" X ", " 23 ").replace(" T ", " TRUE "),
            {},
        ),
        ("My hits\n\n" + (HEADER.lower() + ROWS.lower()).replace(" ", ";").replace(".", ","), {}),
        (
            "rsid,chrom,pos,ref,alt,OR,p\n"
            "rs1,chr1,1e2,C,T,1.2214,.05\n"
            "rs2,02,200,G,T,0.7408,.003\n"
            "rs3,x,300,A,T,1.1052,.3",
            {},
        ),
        (
            "a b c d e f g h\n" + ROWS,
            {
                "columns": {
                    "variant": "a",
                    "chrom": "b",
                    "pos": "c",
                    "effect_allele": "d",
                    "other_allele": "e",
                    "beta": "f",
                    "se": "g",
                    "p": "h",
                }
            },
        ),
    ],
)
def test_table_variations_give_the_same_rows(lab, content, options):
    assert import_sumstats(lab, content, **options) == ""
    assert lab.query_rows(ROW_QUERY) == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("header", "row", "columns", "expected"),
    [
        ("REF ALT EA alt_freq BETA P", "A G A 0.1 2 0.1", {}, ("A", "G", 0.9, 2, 1)),
        (
            "REF ALT Risk_Allele BETA P",
            "A G A 2 0.1",
            {"effect_allele": "Risk_Allele"},
            ("A", "G", None, 2, 1),
        ),
        (
            "A1 A2 A1FREQ BETA P",
            "G A 0.1 2 0.1",
            {"effect_allele": "A2", "other_allele": "A1"},
            ("A", "G", None, 2, 1),
        ),
        (
            "EA OA BETA OR_adj LP P_GC",
            "A G 2 1 5 0.1",
            {"odds_ratio": "OR_adj", "p": "P_GC"},
            ("A", "G", None, 0, 1),
        ),
    ],
)
def test_alleles_and_frequencies_follow_the_column_mapping(lab, header, row, columns, expected):
    content = f"SNP {header}\nrs1 {row}\n"
    assert import_sumstats(lab, content, columns=columns) == ""
    actual = lab.query_rows(
        "SELECT effect_allele, other_allele, eaf, beta, neglog10p FROM associations"
    )
    assert actual == [expected]
    if "Risk_Allele" in header:
        assert "the effect allele" in import_sumstats(lab, content)


def test_truncated_last_value_is_not_published(lab):
    assert import_sumstats(lab, HEADER + ROWS + "rs4 1 9 A G 0.4 0.05 1.244e-1") == ""
    assert get_outcome_counts(lab) == {"kept": 3, "the statistics contradict each other": 1}
    assert "seems truncated" in import_sumstats(
        lab, "CHR SNP POS A1 A2 AF1 P\n1 rs1 5 A G 0.1 1e-1"
    )


def test_input_builds_must_agree_when_the_study_states_none(lab):
    (lab.studies_directory / "v_hg19.bim").write_text("1 rs1 0 100 T C\n")
    assert "v_hg19.bim: it is on GRCh37" in import_sumstats(
        lab, HEADER + ROWS, "GRCh38", variants="v_hg19.bim"
    )
    (lab.studies_directory / "hg19.bed").write_text("1\t0\t9\tABC\n")
    lab.write_study(
        "s", sumstats={"trait": "y", "file": "s.txt", "build": "hg38"}, genes="hg19.bed"
    )
    assert "The builds differ" in lab.run_command("check", expect_success=False)
    assert "The builds differ" in lab.refresh_without_dagster("s")[0].message


def test_p_values_below_the_smallest_float_are_kept(lab):
    rows = "a 1 1 A G 4.84 0.1 3e-512\nb 1 2 A G 6 0.1 0\n"
    rows += "c 1 3 A G NA NA 0\nd 1 4 A G 3.8 0.1 5e-324\n"
    assert import_sumstats(lab, HEADER + rows) == ""
    assert lab.query_rows("SELECT neglog10p, reason FROM associations") == [
        (pytest.approx(512 - np.log10(3)), None),
        (pytest.approx(-(stats.norm.logsf(60) + np.log(2)) / np.log(10)), None),
        (323.3, "p_underflow"),
        (pytest.approx(324 - np.log10(5)), None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ROWS.replace("0.0027", "8.2"), "`P` looks like -log10 p"),
        (
            HEADER
            + ROWS.replace(" 0.2 ", " 1.22 ").replace("-0.3", "0.74").replace("A 0.1", "A 1.1"),
            "`BETA` looks like odds ratios",
        ),
        (HEADER + ROWS.replace(" 0.1 0.", " 0 0."), "holds no standard errors"),
        (HEADER + ROWS.replace(" 0.1 0.", " 0.01 0."), "p-values do not fit its effects"),
        (
            "rsid " + HEADER + ROWS.replace("rs", "x rs"),
            "both `SNP` and `rsid` could hold the variant",
        ),
        (
            HEADER.replace("EA NEA", "Allele1 Allele2") + ROWS,
            "no column clearly holds the effect allele",
        ),
        (HEADER + ROWS + "rs4 1 5 A\n", "line 5: this row has 4 fields"),
        (HEADER + ROWS * 100 + "rs4 1 5 A", "line 302: this row has 4 fields"),
        (gzip.compress((HEADER + ROWS).encode(), mtime=0)[:-10], "truncated"),
    ],
)
def test_mislabelled_or_corrupt_file_keeps_the_previous_import(lab, content, message):
    import_sumstats(lab, HEADER + ROWS)
    assert message in import_sumstats(lab, content)
    assert lab.query_rows(ROW_QUERY) == EXPECTED_ROWS
    assert lab.get_analysis_states("s")["sumstats"] == "stale"


def test_duplicate_conflicting_and_covariate_rows_are_resolved(lab):
    rows = [
        *["rs1 1 1 A G 0.2 0.1 0.05 ADD"] * 2,
        "rs1 1 1 A G 9 1 1e-19 AGE",
        *[f"rs2 1 2 {allele} G 0.2 0.1 0.05 ADD" for allele in "AT"],
        *[f"rs3 1 3 A G {beta} 0.1 0.05 ADD" for beta in (0.2, -0.2)],
        ". 1 4 A G 0.2 0.1 0.05 ADD",
        "1:2:G:T 1 9 A G 0.2 0.1 0.05 ADD",
    ]
    assert import_sumstats(lab, HEADER.replace("\n", " TEST\n") + "\n".join(rows)) == ""
    names = {name for (name,) in lab.query_rows("SELECT variant FROM associations")}
    assert names == {"rs1", "1:2:G:A", "1:2:G:T#rs2", "1:4:G:A", "1:2:G:T"}
    assert get_outcome_counts(lab) == {
        "kept": 5,
        "it repeats another row": 1,
        "it is for another test, such as a covariate's": 1,
        "another row has the same variant and other results": 2,
    }


def test_column_types_are_not_inferred_from_the_first_chunks(lab):
    rows = "".join(f"rs{n} 1 {n + 1} T C 0.2 0.1 0.0455\n" for n in range(300_000))
    assert (
        import_sumstats(lab, HEADER + rows + "last X 1 A G 0.3 0.1 0.0027\nbad 1 1 A G x 0.1 0.5\n")
        == ""
    )
    assert get_outcome_counts(lab) == {"kept": 300_001, "`BETA` is not a number": 1}
    assert lab.query_rows(
        "SELECT chrom, effect_allele FROM associations GROUP BY ALL ORDER BY 1"
    ) == [
        ("1", "T"),
        ("X", "A"),
    ]


def test_another_build_is_rejected_or_lifted_over(lab):
    assert "it is on hg18, and the study is on GRCh37" in import_sumstats(
        lab, HEADER + ROWS, build="hg18"
    )
    assert "it is on GRCh38" in import_sumstats(lab, HEADER + ROWS, name="height_b38.txt")
    (lab.studies_directory / "c.chain").write_text(
        "chain 1 chr1 1000 + 99 110 chr1 5000 + 1099 1110 1\n11\n\n"
        "chain 1 chr2 1000 + 190 210 chr5 1000 - 0 20 2\n20\n\n"
        "chain 1 chr3 1000 + 0 10 chr3 1000 + 0 10 3\n10\n\n"
        "chain 1 chr3 1000 + 0 10 chr4 1000 + 0 10 4\n10\n\n"
    )
    unliftable_variants = ["early 1 99 A G", "indel 2 201 AT A", "twice 3 5 A G"]
    unliftable_rows = "".join(f"{variant} 0.2 0.1 0.0455\n" for variant in unliftable_variants)
    assert (
        import_sumstats(lab, HEADER + ROWS + unliftable_rows, build="hg18", chain="c.chain") == ""
    )
    assert lab.query_rows(ROW_QUERY) == [
        ("rs1", "1", 1100, "T", "C", 0.2),
        ("rs2", "5", 991, "A", "C", -0.3),
    ]
    assert get_outcome_counts(lab) == {
        "kept": 2,
        "the chain file has no place for it": 2,
        "the chain file has several places for it": 1,
        "it is an indel, and the chain file reverses its strand": 1,
    }


def test_low_variant_overlap_fails_with_rates_by_chromosome(lab):
    (lab.studies_directory / "v.bim").write_text(
        "".join(f"1 rs{n} 0 {n + 1} T C\n" for n in range(40))
    )
    rows = "".join(f"rs{n} {1 + n // 400} {n + 1} T C 0.2 0.1 0.0455\n" for n in range(900))
    error = import_sumstats(lab, HEADER + rows, variants="v.bim")
    assert "Only 40 of 900 variants match" in error
    assert "1: 10%, 2: 0%" in error


def test_imported_trait_cannot_shadow_a_computed_trait(published):
    (published.studies_directory / "s.txt").write_text(HEADER + ROWS)
    published.edit_study("one", sumstats={"trait": "height", "file": "s.txt"})
    assert "`height` also comes from" in published.refresh_without_dagster("one")[0].message
    published.edit_study("one", sumstats={"trait": "published height", "file": "s.txt"})
    assert published.refresh_without_dagster("one") == []
    query = "SELECT n_traits, n_samples, (SELECT count(*) FROM scans) FROM studies"
    assert published.query_rows(query) == [(3, 301, 3)]


# By file: its dialect, its number of kept rows, and its first variant, effect allele and beta.
PUBLISHED_FILES = {
    "ALSvcf.vcf": ("gwas-vcf", 101, "rs58108140", "A", 0.0312),
    "eduAttainOkbay.txt": ("table", 93, "rs12987662", "A", 0.027),
    "finngen_R9_AB1_ACTINOMYCOSIS.gz": ("finngen", 10, "rs2691328", "A", -0.379548),
    "gwaslab_dirty_sumstats.tsv": ("table", 43, "1:1_G_A", "A", 0.0603),
    "gwasvcf_IEU-a-2.vcf.gz": ("gwas-vcf", 92, "rs12565286", "C", -0.0067),
    "ieu-a-298.tsv.gz": ("mungesumstats", 415, "rs76805690", "A", 0.0389),
    "new_format_GCST90293086.h.tsv.gz": ("gwas-ssf-harmonised", 999, "rs3128126", "G", 0.0337379),
    "old_format_GCST006090.h.tsv.gz": ("gwas-catalog-harmonised", 998, "rs4320883", "A", -0.06619),
    "pheno.3.1.epacts.gz": ("epacts", 999 - 131, "1:662622", "A", 0.017),
    "saige_v0_example_binary.SAIGE.vcf.genotype.txt": (
        "saige",
        10,
        "rs4",
        "C",
        -0.0388830508797868,
    ),
    "saige_v1_genotype_100markers_marker_plink.txt": ("saige", 32, "rs4", "C", -0.0665671),
    "test_bin_out_firth_Y1.regenie": ("regenie", 1000, "1", "1", 0.0775674),
    "ukb_height_chr22.fastGWA.gz": ("fastgwa", 15_935, "rs131538", "A", -0.0027253),
}


@pytest.mark.parametrize("name", PUBLISHED_FILES)
def test_published_files_are_imported(lab, data, name):
    dialect, kept_count, variant, allele, beta = PUBLISHED_FILES[name]
    path = data / "sumstats-dialects/published" / name
    lab.write_study("s", sumstats=[{"trait": "y", "file": str(path)}])
    assert lab.refresh_without_dagster("s") == []
    scans = lab.query_rows("SELECT model, n_tests FROM scans")
    assert scans == [(f"imported ({dialect})", kept_count)], get_outcome_counts(lab)
    effects = lab.query_rows(
        "SELECT effect_allele, beta FROM associations WHERE variant = ?", variant
    )
    assert effects == [(allele, beta)]
    if "height" in name:
        assert lab.query_rows("SELECT variant, 10 ^ -neglog10p FROM top_hits WHERE rank = 1") == [
            ("rs9614670", pytest.approx(1.038e-25, rel=1e-3))
        ]
        assert lab.query_rows("SELECT n_significant FROM scans") == [(363,)]
    if "dirty" in name:
        assert sum(get_outcome_counts(lab).values()) == 63


def test_files_without_associations_are_rejected_with_a_reason(lab, data):
    directory = data / "sumstats-dialects"
    files = [*directory.glob("pgs-catalog/*"), directory / "same-analysis/plink19.qassoc.gz"]
    lab.write_study("s", sumstats=[{"trait": file.name, "file": str(file)} for file in files])
    report = lab.run_command("check", expect_success=False)
    assert report.count("this is a PGS Catalog scoring file") == 6
    assert "does not say which allele" in report


# By file: the lead variant's beta, SE and p-value, for allele G. For the binary trait, the allele
# is A and the SE is None.
EXPECTED_TOP_HITS = {
    "plink19.assoc.linear": (1.01822, 0.048639, 2.147e-62),
    "plink2.expr.glm.linear": (1.01822, 0.048639, 2.147e-62),
    "gemma_lm.assoc.txt": (1.01822, 0.048639, 2.147e-62),
    "gemma_lmm.assoc.txt": (1.03471, 0.054972, 4.140e-54),
    "bolt.stats": (0.772305, 0.056968, 7.2e-42),
    "half0.expr.glm.linear": (1.12472, 0.069803, 1.505e-35),
    "half1.expr.glm.linear": (0.914301, 0.067226, 1.224e-28),
    "metal_stderr_1.tbl": (1.0156, 0.0484, 1.15e-97),
    "metal_samplesize_1.tbl": (np.nan, np.nan, 3.038e-62),
    "plink19.assoc.logistic": (np.log(16.395), None, 1.124e-18),
    "plink2.high.glm.logistic.hybrid": (np.log(16.395), None, 1.124e-18),
}


@pytest.fixture(scope="module")
def same_analysis(data, tmp_path_factory):
    """One data set, with its results from five programs and from `gwas`."""
    lab, directory = (
        WorkspaceDriver(tmp_path_factory.mktemp("same")),
        data / "sumstats-dialects/same-analysis",
    )
    entries = [{"trait": name, "file": str(directory / f"{name}.gz")} for name in EXPECTED_TOP_HITS]
    for entry in entries:
        if entry["trait"].startswith(("metal", "plink19")):
            entry["variants"] = str(directory / "input.bim")
    unplaced = {"trait": "unplaced", "file": str(directory / "metal_stderr_1.tbl.gz")}
    inputs = {"genotypes": str(directory / "input.bed"), "phenotypes": str(directory / "pheno.txt")}
    lab.write_study(
        "s", sumstats=[*entries, unplaced], gwas={"model": "linear", "min_maf": 0}, **inputs
    )
    lab.run_command("refresh")
    return lab


@pytest.mark.parametrize("name", EXPECTED_TOP_HITS)
def test_top_hit_is_read_from_each_program_output(same_analysis, name):
    beta, se, p = EXPECTED_TOP_HITS[name]
    is_binary = se is None
    variant, allele = ("rs2283824", "A") if is_binary else ("rs4275", "G")
    query = f"FROM top_hits JOIN traits USING (trait) WHERE trait = '{name}' AND rank = 1"
    hit = same_analysis.query_frame(query).iloc[0]
    assert (hit["variant"], hit["chrom"]) == (variant, "22")
    assert (hit["kind"] == "binary") == is_binary
    sign = 1 if hit["effect_allele"] == allele else -1
    actual = sign * hit["beta"], 10 ** -hit["neglog10p"]
    assert actual == pytest.approx((beta, p), rel=2e-3, abs=0, nan_ok=True)
    if not is_binary:
        assert hit["se"] == pytest.approx(se, rel=1e-3, nan_ok=True)
    if "samplesize" in name:
        assert sign * hit["z"] == pytest.approx(16.65, abs=0.005)


def test_imported_effects_align_with_the_computed_gwas(same_analysis):
    def read_associations(trait):
        query = f"FROM associations WHERE trait = '{trait}' AND beta IS NOT NULL"
        return same_analysis.query_frame(query).set_index("variant")

    for trait in ("plink2.expr.glm.linear", "plink19.assoc.linear", "gemma_lm.assoc.txt"):
        imported = read_associations(trait)
        computed = read_associations("expr").loc[imported.index]
        signs = align_alleles(computed, imported, same_strand=True)["sign"]
        aligned = flip_effect_signs(imported, signs)
        assert len(imported) == (3786 - 20 if "gemma" in trait else 3786 - 7)
        pd.testing.assert_series_equal(aligned["beta"], computed["beta"], rtol=1e-3)

    first_half = read_associations("half0.expr.glm.linear")
    halves = first_half.align(read_associations("half1.expr.glm.linear"), join="inner")
    assert (align_alleles(*halves, same_strand=True)["status"] == "swapped").sum() == 243
    query = "SELECT DISTINCT chrom FROM associations WHERE trait = 'unplaced'"
    assert same_analysis.query_rows(query) == [("0",)]
