"""Tests of PLINK's text formats, HapMap and BIMBAM."""

import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from pipelines.readers.tables import text
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError

HAPMAP_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
UNUSED = "+ NA NA NA NA NA NA"
# Two variants of three samples, in each format.
FILES = {
    "g.hmp.txt": f"{HAPMAP_HEADER} 1 2 3\nu A/G 1 5 {UNUSED} AA AG NN\nv C/T 2 7 {UNUSED} T C C\n",
    "g.ped": "f 1 0 0 1 -9 A A T T\nf 2 0 0 2 -9 G A C C\nf 3 0 0 0 -9 0 0 C C\n",
    "g.raw": "FID IID PAT MAT SEX PHENOTYPE u_G v_T\n"
    "f 1 0 0 1 -9 0 2\nf 2 0 0 2 -9 1 0\nf 3 0 0 0 -9 NA 0\n",
    "g.traw": "CHR SNP (C)M POS COUNTED ALT f_1 f_2 f_3\n1 u 0 5 G A 0 1 NA\n2 v 0 7 T C 2 0 0\n",
    "g.geno.txt": "u G A 0 1 NA\nv T C 2 0 0\n",
}
COMPANIONS = {
    "g.map": "1 u 0 5\n2 v 0 7\n",
    "g.bim": "1 u 0 5 A G\n2 v 0 7 T C\n",
    "g.anno.txt": "u 5 1\nv 7 2\n",
}
MAPS = {"g.raw": "g.bim", "g.geno.txt": "g.anno.txt"}
SAVED_FORMS = {
    "plain": lambda content: content,
    "tabs and CRLF": lambda content: content.replace(" ", "\t").replace("\n", "\r\n"),
    "commas and a byte order mark": lambda content: "\ufeff" + content.replace(" ", ","),
    "semicolons and empty rows": lambda content: (content + "  \n").replace(" ", ";"),
    "trailing separators": lambda content: content.replace("\n", " \n").replace(" ", ","),
    "title": lambda content: "Data of May 2020\n\n" + content.replace(" ", "\t"),
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("saved_form", SAVED_FORMS)
@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_calls_however_saved(load_genotypes, tmp_path, name, saved_form):
    for file_name, content in (FILES | COMPANIONS).items():
        (tmp_path / file_name).write_text(SAVED_FORMS[saved_form](content), newline="")
    genotypes, variants, dosages = load_genotypes(name, map=MAPS.get(name))
    assert genotypes.samples["sample"].tolist() == ["1", "2", "3"]
    assert variants.to_numpy().tolist() == [["u", "1", 5, "G", "A"], ["v", "2", 7, "T", "C"]]
    np.testing.assert_array_equal(dosages, [[0, 1, np.nan], [2, 0, 0]])


def test_plink2_text_exports_give_the_calls_of_the_bed(
    load_genotypes, run_plink2, tmp_path, monkeypatch
):
    monkeypatch.setattr(text, "_CHUNK_CHARACTERS", 100)  # alleles first appear in later batches
    dosages = np.random.default_rng(0).choice([0, 1, 2, np.nan], (30, 9))
    ids = [f"s_{index}" for index in range(9)]
    write_bed(tmp_path / "g", build_variant_frame(30), ids, [dosages])
    for export in ("ped", "Av", "AD"):
        run_plink2(f"--bfile g --export {export} --out g")
    run_plink2("--bfile g --export compound-genotypes --out compound")
    run_plink2("--bfile g --export A include-alt --out alt")
    expected = load_genotypes("g.bed").variants
    for name in ("g.ped", "compound.ped", "g.traw", "g.raw", "alt.raw"):
        genotypes, variants, calls = load_genotypes(name, map="g.bim" if ".raw" in name else None)
        assert genotypes.samples["sample"].tolist() == ids, name
        pd.testing.assert_frame_equal(variants.iloc[:, :3], expected.iloc[:, :3], obj=name)
        is_same = (variants["effect_allele"] == expected["effect_allele"]).to_numpy()
        assert (variants["other_allele"] == expected["effect_allele"])[~is_same].all(), name
        np.testing.assert_array_equal(np.where(is_same[:, None], calls, 2 - calls), dosages, name)
        if name.endswith(".ped"):
            assert (np.nanmean(calls, axis=1) <= 1).all()


@pytest.mark.parametrize(
    ("alleles", "calls", "expected"),
    [
        ("A/G", "R g N", {"G/A": [1, 2, np.nan]}),
        ("A/G", "-- A/G AN", {"G/A": [np.nan, 1, np.nan]}),
        ("+/-", "+ 0 -", {"-/+": [0, 1, 2]}),
        ("NA", "TT CT CC", {"T/C": [2, 1, 0]}),
        ("A/G", "TT CT TT", {"C/T": [0, 1, 0]}),
        ("A/C/T", "AC CT TT", {"C/A": [1, 1, 0], "T/A": [0, 1, 2]}),
    ],
)
def test_hapmap_calls_are_decoded(load_genotypes, tmp_path, alleles, calls, expected):
    (tmp_path / "g.txt").write_text(f"{HAPMAP_HEADER} a b c\nu {alleles} 1 5 {UNUSED} {calls}\n")
    _, variants, dosages = load_genotypes("g.txt")
    assert (variants["effect_allele"] + "/" + variants["other_allele"]).tolist() == list(expected)
    np.testing.assert_array_equal(dosages, list(expected.values()))


def test_bimbam_takes_ids_from_a_sample_list(load_genotypes, tmp_path):
    (tmp_path / "g.txt").write_text("u, G, A, 0.25, 2, NA\nv, T, C, 1, 0, 0\n")
    (tmp_path / "anno").write_text("u\tNA\t1\t0.5\nv\t7\t2\t0.6\n")
    (tmp_path / "ids").write_text("c\nb\na\n")
    genotypes, variants, dosages = load_genotypes("g.txt", map="anno", sample="ids")
    assert genotypes.samples["sample"].tolist() == ["c", "b", "a"]
    assert variants["chrom"].tolist() == ["2", "0"]
    np.testing.assert_array_equal(dosages, [[1, 0, 0], [0.25, 2, np.nan]])
    (tmp_path / "ids").write_text("c\nb\n")
    with pytest.raises(InterlociError, match=r"lists 2 samples, and g\.txt has 3"):
        load_genotypes("g.txt", sample="ids")


@pytest.mark.parametrize(
    ("name", "original", "replacement", "message"),
    [
        ("g.ped", "0 0 C C", "0 0 C G", "line 3: variant v has a third allele"),
        ("g.ped", " T T", "", "does not have two alleles|fields where"),
        ("g.hmp.txt", "AG", "1", "line 2: a call is neither"),
        ("g.raw", "u_G", "u", "column 7 is not named after a variant"),
        ("g.traw", "2 0 0\n", "2 0 -9\n", "line 3: a dosage is not between 0 and 2"),
    ],
)
def test_invalid_files_are_rejected(load_genotypes, tmp_path, name, original, replacement, message):
    (tmp_path / "g.map").write_text(COMPANIONS["g.map"])
    (tmp_path / name).write_text(FILES[name].replace(original, replacement))
    with pytest.raises(InterlociError, match=message):
        load_genotypes(name)


def test_map_without_the_counted_allele_supplies_no_other_allele(load_genotypes, tmp_path):
    (tmp_path / "g.raw").write_text(FILES["g.raw"])
    (tmp_path / "g.bim").write_text("1 u 0 5 C T\n2 v 0 7 T C\n")
    assert load_genotypes("g.raw", map="g.bim").variants["other_allele"].tolist() == ["0", "C"]
