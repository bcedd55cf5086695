"""Annotation files around the two simulated causal variants: v10 at 1:11000, and v70 at 2:71000."""

import numpy as np
import pandas as pd

RESOURCE_FILES = {
    "genes.csv": "gene,symbol,chrom,start,end,strand\n"
    "G1,HOST,1,10500,11500,+\nG2,FAR,1,30000,39000,-\n"
    "G3,PARTNER,2,71400,72000,+\nG4,EGENE,2,50000,51000,+\n"
    + "".join(
        f"N{index},,10,{81000 + 400 * index},{81100 + 401 * index},+\n" for index in range(96)
    ),
    "sets.gmt": "Both\tx\thost\tG3,1.0\tLOST\nOne\t\tFAR\tN1\nNone\t\tN2\tN3\n",
    "tf.gmt": "GATA4 chip\t\tHOST\tPARTNER\nGATA4_other\t\tN5\nMYC\t\tN7\tN8\n",
    "peaks.bed": "chr1\t10999\t11000\nchr2\t71000\t71500\n",
    "cadd.tsv": (
        "## CADD\n#Chrom\tPos\tRef\tAlt\tRawScore\tPHRED\n1\t11000\tC\tA\t9\t35\n"
        "1\t11000\tC\tT\t2\t21.5\n"
    ),
    "gtex.tsv": (
        "variant_id\tgene_id\tpval_nominal\nchr2_71000_C_T\tG4\t1e-9\nchr2_71000_C_T\tG2\t0.01\n"
    ),
    "loops.bedpe": "1\t38900\t39100\t1\t10000\t12000\n1\t10000\t12000\t1\t29000\t31000\n",
    "tissues.gct": "#1.2\n2\t2\nName\tDescription\tHeart\tLiver\nG1\tHOST\t90\t1\nN1\tn\t2\t3\n",
}


def add_interpret_study(lab, key, **changes):
    """Write a simulated study with every input of `interpret:`, and return its dosages.

    HOST and PARTNER are co-expressed only in the condition `ill`. N0-N39 and N40-N79 are two
    modules in both conditions.

    Args:
        lab: The workspace driver.
        key: The study's key.
        **changes: Overrides for the `interpret:` section.
    """
    for name, content in RESOURCE_FILES.items():
        (lab.studies_directory / name).write_text(content)
    rng, names = (
        np.random.default_rng(0),
        ["HOST", "PARTNER", *(f"N{index}" for index in range(80))],
    )
    for name, partner_module in (("well", 1), ("ill", 0)):
        modules = [0, partner_module, *np.repeat([0, 1], 40)]
        values = 2 * rng.normal(size=(2, 50))[modules] + rng.normal(size=(82, 50))
        pd.DataFrame(values, names).add_prefix("SECRET").to_csv(
            lab.studies_directory / f"{name}.csv"
        )
    settings = {
        "gene_sets": "sets.gmt",
        "regulators": "tf.gmt",
        "annotations": "peaks.bed",
        "scores": "cadd.tsv",
        "eqtls": "gtex.tsv",
        "loops": "loops.bedpe",
        "tissues": "tissues.gct",
        "distance_kb": 1,
        "coexpression": {"expression": ["well.csv", "ill.csv"], "permutations": 200},
    }
    return lab.add_simulated_study(key, genes="genes.csv", interpret=settings | changes)
