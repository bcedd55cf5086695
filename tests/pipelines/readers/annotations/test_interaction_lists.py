"""Lists of interactions, as PLINK and people write them."""

import numpy as np
import pytest

from pipelines.analyses.hypotheses.settings import MAX_HYPOTHESES, InteractionFile, read_hypotheses
from warehouse.common.errors import InterlociError

ADDITIVE, GENOTYPIC = ("additive",) * 2, ("genotypic",) * 2


def read_list(directory, text, **options):
    (directory / "pairs.txt").write_text(text, encoding="utf-8")
    file = InteractionFile(file="pairs.txt", **{"trait": "bmi"} | options)
    return read_hypotheses("imported_interactions", [file], directory)


@pytest.mark.parametrize(
    ("text", "coding", "direction", "beta"),
    [
        (
            "CHR1 SNP1 CHR2 SNP2 BETA_INT STAT P \n  1  rs1  2  rs2  -0.5  10.8  0.001 \n",
            ADDITIVE,
            0,
            -0.5,
        ),
        (
            "CHR1 SNP1 CHR2 SNP2 OR_INT STAT P \n  1  rs1  2  rs2  2  10.8  0.001 \n",
            ADDITIVE,
            0,
            np.log(2),
        ),
        (
            "CHR1 SNP1 CHR2 SNP2 STAT DF P \n  1  rs1  2  rs2  18.5  4  0.001 \n",
            GENOTYPIC,
            0,
            np.nan,
        ),
        (
            "#CHROM1\tID1\tCHROM2\tID2\tBETA_INT\tSE\tT_STAT\tP\n1\trs1\t2\trs2\t0.5\t0.1\t3.3\t1e-3\n",
            ADDITIVE,
            0,
            0.5,
        ),
        (
            "#ID1\tALLELE1\tID2\tALLELE2\tBETA_INT\tNEG_LOG10_P\nrs1\tA\trs2\tC\t-0.5\t3\n",
            ADDITIVE,
            -1,
            -0.5,
        ),
        (
            "Claims\n\nTrait;Variant A;Variant B;Direction;P\r\nbmi;rs1;rs2;-;0,001\r\n",
            ADDITIVE,
            -1,
            np.nan,
        ),
        (
            "variants,coding,p\nrs1 × rs2,Genotypic,0.001\nrs2 x rs1,genotypic,0.5\n",
            GENOTYPIC,
            0,
            np.nan,
        ),
    ],
)
def test_each_layout_gives_the_same_pair(tmp_path, text, coding, direction, beta):
    (claim,) = read_list(tmp_path, text)
    assert (claim.trait, claim.loci) == ("bmi", ("rs1", "rs2"))
    assert (claim.coding, claim.direction) == (coding, direction)
    assert [claim.beta, claim.neglog10p] == pytest.approx([beta, 3], nan_ok=True)


def test_pairs_and_triples_share_a_table_and_max_p_filters_it(tmp_path):
    text = "snp1,snp2,snp3,p\na,b,,0.01\na,b,c,0\na,c,NA,0.5\nb,c,,nan\n"
    claims = read_list(tmp_path, text, max_p=0.01)
    assert [claim.loci for claim in claims] == [("a", "b"), ("a", "b", "c")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "CHR SNP N_SIG N_TOT PROP BEST_CHISQ BEST_CHR BEST_SNP\n1 a 1 2 0.5 9 2 b\n",
            "without `.summary`",
        ),
        ("first,second\na,b\n", "needs a column named `variant1`"),
        ("snp1,snp2\na,b\nc,c\n", "line 3: an interaction needs two or three different"),
        ("snp1,snp2,direction\na,b,up\n", "line 2: the direction should be"),
        ("snp1,snp2,p\na,b,7\n", "p-value between 0 and 1"),
        (
            "snp1,snp2\n" + "".join(f"a,v{index}\n" for index in range(MAX_HYPOTHESES + 1)),
            "`max_p`",
        ),
    ],
    ids=range(6),
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InterlociError, match=message):
        read_list(tmp_path, text)
