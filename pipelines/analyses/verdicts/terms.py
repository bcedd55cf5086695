"""Identify and describe interaction terms, in the same way for every method."""

import hashlib
import json

import pandas as pd

from compute.verdicts import Finding


def make_interaction_id(
    study: str, trait: str, method: str, finding: Finding, variant_ids: pd.Series
) -> str:
    """Return the published ID of a finding, which does not depend on the order of its variants.

    Args:
        study: The study's key.
        trait: The trait's name.
        method: The name of the analysis that found it.
        finding: The interaction.
        variant_ids: The ID of every variant in the study's `FilteredGenotypes`.
    """
    terms = sorted(zip(variant_ids.iloc[list(finding.variants)], finding.coding, strict=True))
    return hash_interaction(study, trait, method, terms)


def hash_interaction(study: str, trait: str, method: str, terms: object) -> str:
    """Return the ID for a `study`, `trait`, `method` and any JSON-serialisable `terms`."""
    return hashlib.sha256(json.dumps([study, trait, method, terms]).encode()).hexdigest()[:16]


def describe_term_variants(variants: pd.DataFrame) -> dict[str, list[str]]:
    """Return a term's list columns, from its `variants` in `FilteredGenotypes.variant_frame`."""
    return {
        "variants": list(variants["variant"]),
        "positions": list(variants["chrom"] + ":" + variants["pos"].astype(str)),
        "effect_alleles": list(variants["effect_allele"]),
        "other_alleles": list(variants["other_allele"]),
    }


def format_genotype(variant: dict[str, str], dosage: int, ploidy: int) -> str:
    """Return the genotype with `dosage` effect alleles of `variant` out of `ploidy`, as "C/T"."""
    alleles = [variant["other_allele"]] * (ploidy - dosage) + [variant["effect_allele"]] * dosage
    return "/".join(alleles)


def label_genotype_cells(cells: pd.DataFrame, variants: pd.DataFrame, ploidy: int) -> pd.DataFrame:
    """Number a term's genotype cells, and write their genotypes as alleles.

    Args:
        cells: The term's rows from `compute_genotype_means`, whose `genotypes` are dosages.
        variants: The term's rows of `FilteredGenotypes.variant_frame`.
        ploidy: 1 or 2.

    Returns:
        `cells` with `cell`, counted from 1; `dosages`; and `genotypes` as text.
    """
    records = variants.to_dict("records")
    labels = [
        [
            format_genotype(variant, dosage, ploidy)
            for variant, dosage in zip(records, dosages, strict=True)
        ]
        for dosages in cells["genotypes"]
    ]
    return cells.assign(dosages=cells["genotypes"], genotypes=labels, cell=range(1, len(cells) + 1))
