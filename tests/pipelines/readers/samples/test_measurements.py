"""Tests of the trait and covariate readers, and through them of the shared table reader."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from pipelines.readers.samples.measurements import (
    CovariateFile,
    TraitFile,
    read_covariates,
    read_traits,
)
from warehouse.common.errors import InterlociError

CLEAN_TABLE = "sample,height,mass\n007,1.5,60\nb,NA,-7.25\nc,1.75,1250\n"


@pytest.fixture
def load_table(tmp_path):
    """A function that writes `content` to a file, and reads it as traits or covariates."""

    def write_and_read(content, name="t.csv", *, covariates=False, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if covariates:
            return read_covariates(CovariateFile(file=name, **options), tmp_path)
        return read_traits(TraitFile(file=name, **options), tmp_path)

    return write_and_read


def build_csv(*values, header="sample,y"):
    """Return a CSV with one value per sample. Every column but the last holds the sample's ID."""
    id_column_count = header.count(",")
    lines = [header]
    for index, value in enumerate(values):
        lines.append(f"s{index}," * id_column_count + f'"{value}"')
    return "\n".join(lines)


def assert_matches_clean_table(measurements):
    assert measurements.samples["sample"].tolist() == ["007", "b", "c"]
    np.testing.assert_equal(
        measurements.values, {"height": [1.5, np.nan, 1.75], "mass": [60, -7.25, 1250]}
    )


LAYOUTS = {
    "clean": CLEAN_TABLE,
    "tabs": CLEAN_TABLE.replace(",", "\t"),
    "aligned with spaces": CLEAN_TABLE.replace(",", "    ").replace("\nb", "\n  b"),
    "tabs and spaces": "sample height mass\n007\t1.5\t60\nb NA\t-7.25\nc 1.75 1250\n",
    "decimal commas": CLEAN_TABLE.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands": CLEAN_TABLE.replace("1250", '"1,250.0"'),
    "typeset minus": CLEAN_TABLE.replace("-", "\u2212"),
    "accounting": CLEAN_TABLE.replace("-7.25", "(7.25)"),
    "trailing minus": CLEAN_TABLE.replace("-7.25", "7.25-"),
    "windows": "\ufeff" + CLEAN_TABLE.replace("\n", "\r\n"),
    "old mac": CLEAN_TABLE.replace("\n", "\r"),
    "padded cells": CLEAN_TABLE.replace(",", " , "),
    "empty rows": "\n\n" + CLEAN_TABLE.replace("\nb", "\n\n,,\nb") + ",,\n\n",
    "title": "Growth, spring\n\n" + CLEAN_TABLE,
    "title of three words": "Growth in spring\n" + CLEAN_TABLE.replace(",", "\t"),
    "padded title": "Growth,,\nExported,2026-01-01,\n,,\n" + CLEAN_TABLE,
    "excel's hint": "sep=;\n" + CLEAN_TABLE.replace(",", ";"),
    "comments": "## made by hand\n# one, two, three\n" + CLEAN_TABLE + "# end\n",
    "hash header": "#" + CLEAN_TABLE.replace("sample", "IID"),
    "no name for IDs": CLEAN_TABLE.replace("sample", ""),
    "R's row names": CLEAN_TABLE.replace("sample,", "").replace(",", " "),
    "row numbers": '"","id","height","mass"\n"1","007",1.5,60\n"2","b",NA,-7.25\n"3","c",1.75,1250',
    "IDs last": "height,mass,Sample ID\n1.5,60,007\n,-7.25,b\n1.75,1250,c\n",
    "trailing separators": CLEAN_TABLE.replace("\n", ",\n"),
    "trailing separators below": CLEAN_TABLE.replace("\n", ",\n").replace("mass,", "mass"),
    "empty first column": "," + CLEAN_TABLE.replace("\n", "\n,"),
    "joined files": CLEAN_TABLE.replace("\nc", "\nsample,height,mass\nc"),
    "totals": CLEAN_TABLE + "Total,3.25,1302.75\n",
    "excel's missing": CLEAN_TABLE.replace("NA", "#N/A"),
    "plink": "FID IID height mass\nf 007 1.5 60\nf b -9 -7.25\ng c 1.75 1250\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_result_as_the_clean_table(load_table, name):
    assert_matches_clean_table(load_table(LAYOUTS[name]))


def test_compression_and_declared_encodings_are_supported(load_table):
    assert_matches_clean_table(load_table(gzip.compress(CLEAN_TABLE.encode()), "t.csv.gz"))
    assert_matches_clean_table(load_table(CLEAN_TABLE.encode("utf-16"), encoding="utf-16"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("sample,y\n", "a header but no rows"),
        (CLEAN_TABLE.replace(",-7.25", ""), "line 3: this row has 2 fields where 3"),
        (CLEAN_TABLE + "d,1,2,3\n", "line 5: this row has 4 fields"),
        (CLEAN_TABLE.replace("60", "60kg"), "line 2: column `mass` holds words among its numbers"),
        (CLEAN_TABLE.replace("60", "inf"), "line 2: column `mass`"),
        (CLEAN_TABLE.replace("c,", "b,"), "line 4: a sample's ID is repeated"),
        (CLEAN_TABLE.replace("c,", ","), "line 4: a sample has no ID"),
        (CLEAN_TABLE.replace("mass", "height"), "two columns have the same name"),
        ("s1,1.5,3\ns2,2.5,4\ns3,3.5,5\n", "there is no header"),
        ("ALICE,case,171\nBOB,case,180\nEVE,control,165\n", "there is no header"),
        ("AB1,3120.5\nCD,1.5\nEF,2\n", "there is no header"),
        ("ALICE,171\nBOB,180\nEVE,165\n", "there is no header"),
        (build_csv("1,234", "2,500"), "line 2: column `y` has a comma that could mark"),
        (build_csv(1.2, 3.4, -9), "line 4: column `y` holds -9, which may be a code"),
        (build_csv(0, 1, 2, header="FID,IID,y"), "holds 0, 1 and 2"),
        (build_csv(-8, -9, 3, header="FID,IID,y"), "holds -9"),
        (CLEAN_TABLE.replace("b", "é").encode("cp1252"), "give its encoding"),
        (gzip.compress(CLEAN_TABLE.encode(), mtime=0)[:-12], "truncated or damaged"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(load_table, content, message):
    with pytest.raises(InterlociError) as error_info:
        load_table(content)
    assert error_info.value.message.startswith("t.csv")
    assert message in str(error_info.value)


def test_every_invalid_column_is_reported_and_values_stay_private(load_table):
    with pytest.raises(InterlociError) as error_info:
        load_table(CLEAN_TABLE.replace("60", "60kg").replace("1.75", "tall"))
    assert all(word in str(error_info.value) for word in ("60kg", "tall", "mass"))
    assert not any(word in error_info.value.message for word in ("60kg", "tall", "mass"))


@pytest.mark.parametrize(
    ("content", "options", "kind", "values"),
    [
        (build_csv(0, 1, ""), {}, "binary", [0, 1, np.nan]),
        (build_csv(1, 2, -9, header="FID,IID,y"), {}, "binary", [0, 1, np.nan]),
        (build_csv("Case", "control", "."), {}, "binary", [1, 0, np.nan]),
        (build_csv("TRUE", "FALSE"), {}, "binary", [1, 0]),
        (build_csv("ill", "well"), {"cases": {"y": "ill"}}, "binary", [1, 0]),
        (build_csv(0, 1, 2, header="FID,IID,y"), {"cases": {"y": "2"}}, "binary", [np.nan, 0, 1]),
        (build_csv(0, 1, 2), {}, "quantitative", [0, 1, 2]),
        (build_csv(1, 2), {"quantitative": "y"}, "quantitative", [1, 2]),
        (build_csv(-9, -4, 12, -15), {}, "quantitative", [-9, -4, 12, -15]),
        (build_csv(-9, 3.5), {"real": [-9]}, "quantitative", [-9, 3.5]),
        (
            build_csv("-9.0", 3.5, "nd"),
            {"missing": ["-9", "ND"]},
            "quantitative",
            [np.nan, 3.5, np.nan],
        ),
        (
            build_csv(-9, 3.5, "ND", header="FID,IID,y"),
            {"missing": "ND"},
            "quantitative",
            [np.nan, 3.5, np.nan],
        ),
        (build_csv(0, 3.5), {"missing": {"y": "0"}}, "quantitative", [np.nan, 3.5]),
        (build_csv("1,234"), {"decimal": ","}, "quantitative", [1.234]),
        (build_csv("1,234"), {"decimal": "."}, "quantitative", [1234]),
    ],
)
def test_trait_kinds_and_missing_codes(load_table, content, options, kind, values):
    measurements = load_table(content, **options)
    assert measurements.kinds == {"y": kind}
    np.testing.assert_equal(measurements.values["y"], values)


def test_categories_become_indicators_regardless_of_letter_case(load_table):
    measurements = load_table(
        "id,sex,site\na,M,1\nb,f,2\nc,F,2.0\nd,,3\ne,F,2\nf,m,1\n",
        covariates=True,
        categorical="site",
    )
    expected = {
        "sex=m": [1, 0, 0, np.nan, 0, 1],
        "site=1": [1, 0, 0, 0, 0, 1],
        "site=3": [0, 0, 0, 1, 0, 0],
    }
    np.testing.assert_equal(measurements.values, expected)


def test_dates_and_numbers_with_units_are_not_read_as_categories(load_table):
    with pytest.raises(InterlociError, match="category with 9 levels"):
        load_table(build_csv(*(f"2020-01-0{day}" for day in range(1, 10))), covariates=True)
    with pytest.raises(InterlociError, match="numbers with units"):
        load_table(build_csv(*(f"{50 + index % 8}y" for index in range(40))), covariates=True)


def test_spreadsheets_and_parquet_give_the_same_result_as_text(load_table, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN_TABLE), dtype={"sample": str})
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        pd.DataFrame([["Growth in spring"]]).to_excel(
            writer, sheet_name="Data", header=False, index=False
        )
        frame.to_excel(writer, sheet_name="Data", startrow=2, startcol=1, index=False)
        frame[:1].to_excel(writer, sheet_name="Old")
    assert_matches_clean_table(load_table(workbook.getvalue(), "t.xlsx", sheet="data"))
    with pytest.raises(InterlociError, match="choose one of its sheets with `sheet`: Data, Old"):
        load_table(workbook.getvalue(), "t.xlsx")
    for indexed_frame in (
        frame,
        frame.set_index("sample"),
        frame.set_index("sample").rename_axis(None),
    ):
        assert_matches_clean_table(load_table(indexed_frame.to_parquet(), "t.parquet"))
    for name, content in {"t.xlsx": workbook.getvalue(), "t.parquet": frame.to_parquet()}.items():
        with pytest.raises(InterlociError, match=r"readable spreadsheet|truncated"):
            load_table(content[:-40], name)


def test_headerless_plink_traits_get_default_names(load_table):
    for name, content in {"t.txt": "a a 1.5\nb b -9\n", "t.pheno": "f a 1.5\nf b NA\n"}.items():
        np.testing.assert_equal(load_table(content, name).values, {"PHENO1": [1.5, np.nan]})


def test_fam_phenotype_column_is_read_as_a_trait(load_table):
    measurements = load_table("f a 0 0 1 2\nf b 0 0 2 1\nf c a b 2 -9\n", "t.fam")
    np.testing.assert_equal(measurements.values, {"PHENO1": [1, 0, np.nan]})
