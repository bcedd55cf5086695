"""The `interpret:` section, from a study file."""

import pandas as pd
import pytest

from testing.studies.interpret import RESOURCE_FILES, add_interpret_study

HEIGHT_GWAS = "WHERE analysis = 'gwas' AND trait = 'height'"


def test_genes_are_mapped_by_position_eqtl_and_contact(biology):
    query = (
        "SELECT lead_variant, gene, evidence, source, distance, neglog10p FROM mapped_genes "
        f"{HEIGHT_GWAS} ORDER BY ALL"
    )
    assert biology.query_rows(query) == [
        ("v10", "FAR", "contact", "loops", None, None),
        ("v10", "HOST", "position", "", 0, None),
        ("v70", "EGENE", "eqtl", "gtex", None, 9),
        ("v70", "PARTNER", "position", "", 400, None),
    ]
    assert biology.query_rows(
        f"SELECT variant, region FROM candidate_variants {HEIGHT_GWAS} ORDER BY 1"
    ) == [
        ("v10", "in a gene"),
        ("v70", "upstream"),
    ]
    assert biology.query_rows(
        "SELECT variant, annotation, value FROM candidate_annotations ORDER BY ALL"
    ) == [("v10", "cadd", 21.5), ("v10", "peaks", None)]
    assert biology.query_rows("SELECT gene, tissue, value FROM gene_tissues ORDER BY 2") == [
        ("HOST", "Heart", 90),
        ("HOST", "Liver", 1),
    ]


def test_enrichment_counts_loci_and_lists_unmatched_genes(biology):
    rows = biology.query_frame(f"FROM enrichment {HEIGHT_GWAS}").set_index("gene_set")
    assert rows["overlap"].to_dict() == {
        "Both": 2,
        "One": 1,
        "None": 0,
        "GATA4 chip": 2,
        "GATA4_other": 0,
        "MYC": 0,
    }
    assert 10 ** -rows["fisher_neglog10p"]["Both"] == pytest.approx(4 * 3 / (100 * 99))
    assert biology.query_rows(
        f"SELECT regulator FROM regulator_ranks {HEIGHT_GWAS} ORDER BY rank"
    ) == [
        ("GATA4",),
        ("MYC",),
    ]
    assert biology.query_rows("SELECT name FROM unmatched_genes WHERE source = 'sets'") == [
        ("LOST",)
    ]
    query = (
        "SELECT gene_a, gene_b, shared, rank_p * n_pairs FROM coassociations WHERE score > 0 "
        "AND kind = 'term'"
    )
    assert biology.query_rows(query) == [("HOST", "PARTNER", ["Both"], pytest.approx(3))]


def test_interacting_genes_are_compared_between_conditions(biology):
    [(*pair, change, p)] = biology.query_rows(
        "SELECT gene_a, gene_b, change, permutation_p FROM connectivity_changes"
    )
    assert pair == ["HOST", "PARTNER"]
    assert change > 0
    assert p < 0.02
    rank_p = dict(biology.query_rows("SELECT condition = 'ill', rank_p FROM pair_connectivities"))
    assert rank_p[True] < rank_p[False]
    assert biology.query_rows(
        "SELECT n_genes FROM coexpression_modules WHERE condition = 'ill' ORDER BY module"
    ) == [(42,), (40,)]


def test_candidates_are_the_variants_in_ld(lab):
    dosages = add_interpret_study(lab, "s", r2=0.05, coexpression=None)
    assert lab.refresh_without_dagster("s") == []
    r2 = pd.DataFrame(dosages[:40].T).corr()[10] ** 2
    actual = dict(
        lab.query_rows(
            f"SELECT variant, r2 FROM candidate_variants {HEIGHT_GWAS} AND lead_variant = 'v10'"
        )
    )
    assert len(actual) > 1
    assert actual == pytest.approx(r2[r2 > 0.05].add_prefix("v").to_dict())
    assert lab.query_rows("SELECT count(*) FROM notes WHERE note LIKE '%give `coexpression`%'") == [
        (1,)
    ]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("gtex.tsv", RESOURCE_FILES["gtex.tsv"].replace("_T\t", "_T_b38\t"), "it is on GRCh38"),
        (
            "cadd.tsv",
            RESOURCE_FILES["cadd.tsv"].replace("CADD", "CADD GRCh38-v1.6"),
            "it is on GRCh38",
        ),
        ("well.csv", "," + ",".join("abcde") + "\nx,1,2,3,4,5\n", "genes or samples"),
        ("sets.gmt", "Mouse\t\tTtn\tMyh7\n", "only 0 of its 2 names are known genes"),
        ("sets.gmt", "Both,x,HOST\n", "between tabs"),
    ],
)
def test_files_of_another_build_organism_or_format_are_rejected(lab, file, content, message):
    add_interpret_study(lab, "s")
    lab.edit_study("s", build="GRCh37", iform=None)
    (lab.studies_directory / file).write_text(content)
    assert message in lab.refresh_without_dagster("s")[0].message


def test_a_sample_sheet_splits_a_table_with_samples_in_rows(lab, biology):
    expression = {
        name: pd.read_csv(biology.studies_directory / f"{name}.csv", index_col=0).add_suffix(name).T
        for name in ("well", "ill")
    }
    table = (
        pd.concat(expression, names=["Condition", "Sample"]).reset_index(level=0).assign(Sex="f")
    )
    table.select_dtypes("number")[::2].to_csv(lab.studies_directory / "x.csv")
    table[["Sex", "Condition"]].to_csv(lab.studies_directory / "sheet.csv")
    settings = {"expression": "x.csv", "conditions": "sheet.csv", "pairs": [["host", "partner"]]}
    lab.write_study("s", interpret={"coexpression": settings | {"power": 2}})
    assert lab.refresh_without_dagster("s") == []
    expected = [values[::2]["HOST"].corr(values["PARTNER"]) ** 2 for values in expression.values()]
    assert list(
        lab.query_rows("SELECT weight_a, weight_b FROM connectivity_changes")[0]
    ) == pytest.approx(expected, abs=1e-5)


def test_another_studys_eqtls_map_genes_in_the_same_refresh(tissue):
    query = (
        "SELECT DISTINCT gene, source FROM mapped_genes WHERE evidence = 'eqtl' AND trait = "
        "'shared' ORDER BY 2"
    )
    assert tissue.query_rows(query) == [("G0", "a"), ("G0", "b")]
    assert set(tissue.query_rows("SELECT state FROM analyses")) == {("fresh",)}


def test_top_hits_get_a_uniform_background_and_the_mhc_is_one_locus(lab, data):
    hits = "".join(
        f"6,{pos},A,G,.5,.05\n" for pos in (29911000, 30458000, 31323000, 32550000, 33045000)
    )
    (lab.studies_directory / "hits.csv").write_text(
        "chrom,pos,effect_allele,other_allele,beta,se\n" + hits
    )
    lab.write_study(
        "s",
        genes=str(data / "annotation/ensembl_genes.grch37.tsv.gz"),
        sumstats=[{"trait": "t", "file": "hits.csv"}],
        interpret={"gene_sets": str(data / "annotation/ReactomePathways.gmt.gz")},
    )
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT max(overlap), min(fdr) > 0.05, max(fisher_neglog10p) > 6 FROM enrichment"
    ) == [(1, True, True)]
    [(proportion,)] = lab.query_rows(
        "SELECT background_share FROM annotation_enrichment WHERE annotation = 'in a gene'"
    )
    assert 0.3 < proportion < 0.5


def test_real_height_loci_and_leukaemia_networks_are_interpreted(lab, data):
    directory = data / "geuvadis-chr22"
    lab.write_study(
        "height",
        build="GRCh37",
        genotypes=str(directory / "1000G_eur_chr22.bed"),
        genes=str(data / "annotation/ensembl_genes.grch37.tsv.gz"),
        sumstats=[
            {
                "trait": "height",
                "file": str(data / "sumstats-dialects/published/ukb_height_chr22.fastGWA.gz"),
            }
        ],
        interpret={
            "gene_sets": str(data / "annotation/ReactomePathways.gmt.gz"),
            "annotations": str(
                directory / "epigenome/E116_25_imputed12marks_mnemonics.chr22.bed.gz"
            ),
            "loops": str(directory / "epigenome/GSE63525_GM12878_HiCCUPS_looplist.chr22.txt.gz"),
            "coexpression": {
                "expression": str(data / "coexpression/Leukemia_hgu95av2.trim.txt.gz"),
                "conditions": str(data / "coexpression/Leukemia.cls"),
                "max_genes": 1500,
            },
        },
    )
    assert lab.refresh_without_dagster("height") == []
    assert lab.query_rows("SELECT count(*) FROM interpreted_leads") == lab.query_rows(
        "SELECT count(*) FROM loci"
    )
    unmapped_query = (
        "FROM loci ANTI JOIN mapped_genes ON gene = nearest_gene WHERE gene_distance <= 10000"
    )
    assert lab.query_rows(unmapped_query) == []
    assert lab.query_rows("SELECT count(*) FROM annotation_enrichment") == [(4 + 25,)]
    labels = lab.query_frame("FROM coexpression_modules").dropna()
    assert set(labels["condition"]) == {"ALL", "AML"}
    assert "Cell Cycle" in set(labels["label"])
