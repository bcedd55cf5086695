"""Published findings, and views that collect the evidence for each gene and each set of loci.

The views are defined in `warehouse/publishing/evidence.py`. Because they are views, they never
count a study that has been dropped.
"""

from warehouse.schema.base import TEXT_LIST, BaseTable, StudyTable, column, key

_GENE = "Gene symbol, or else gene ID, in upper case."
_COHORT_COUNT = (
    "`n_studies`, counting only once the studies that share samples or relatives, or whose "
    "genotypes cannot rule that out."
)


class Published(BaseTable, table=True):
    """The main results of the five method papers, as published. Interloci computed none of them."""

    paper: str = key("Name of the paper's method.")
    table: str = key("Table or section of the paper that reports the result.")
    row: int = key("Number of the result within that table or section.")
    citation: str = column("Citation of the paper.")
    trait: str | None = column("Trait, as the paper names it.")
    trait_names: list[str] = column(
        "Names of the study traits with which the result is displayed.", type=TEXT_LIST
    )
    genes: list[str] = column("Genes that the result concerns.", type=TEXT_LIST)
    variants: list[str] = column("Variants that the result concerns.", type=TEXT_LIST)
    finding: str = column("The result, with the paper's figures.")


class Evidence(StudyTable, table=True):
    """One row for each result that names a gene."""

    gene: str = key(_GENE)
    kind: str = key("`association`, `interaction`, `eqtl`, `colocalisation` or `knock-down`.")
    method: str = key("Study key of the method that produced the result.")
    trait: str | None = column("Trait, or cell feature.")
    subject: str = key("Variant, loci or cell line of the result.")
    verdict: str | None = column("Verdict, if the result is an interaction.")
    interaction_id: str | None = column("ID in `interactions`, if the result is an interaction.")
    neglog10p: float | None = column("-log10 p, if the result has one.")


class GeneEvidence(BaseTable, table=True):
    """One row per gene, with counts of its rows in `evidence`.

    There is no overall score, because the kinds of evidence answer different questions.
    """

    __tablename__ = "gene_evidence"

    gene: str = key(_GENE)
    methods: list[str] = column("Methods with a result for the gene.", type=TEXT_LIST)
    traits: list[str] | None = column("Traits with which the gene is associated.", type=TEXT_LIST)
    n_studies: int = column(
        "Number of studies in which the gene has an association or a supported interaction."
    )
    n_cohorts: int = column(_COHORT_COUNT)
    n_interactions: int = column("Number of distinct genetic interactions that include the gene.")
    n_supported: int = column("Number of those interactions that are supported.")
    n_replicated: int = column("Number of supported interactions that another study replicates.")
    n_eqtls: int = column(
        "Number of studies in which the gene has an expression quantitative trait locus (eQTL)."
    )
    n_colocalised: int = column("Number of GWAS loci that colocalise with an eQTL of the gene.")
    n_knockdowns: int = column(
        "Number of combinations of cell line and feature that a knock-down of the gene changes, "
        "at p < 0.05."
    )


class PairEvidence(BaseTable, table=True):
    """One row per set of genes or positions in `interactions`, over all studies and methods."""

    __tablename__ = "pair_evidence"

    pair: str = key(
        "Upper-case `loci` joined by ` × `. Positions are followed by the genome build, or by the "
        "study's key if they are in cM or on no known build."
    )
    loci: list[str] = column("Upper-case locus names.", type=TEXT_LIST)
    methods: list[str] = column("Methods that found the interaction.", type=TEXT_LIST)
    studies: list[str] = column("Studies in which it was found.", type=TEXT_LIST)
    traits: list[str] = column("Traits for which it was found.", type=TEXT_LIST)
    verdicts: list[str] = column("Distinct verdicts that it received.", type=TEXT_LIST)
    neglog10p: float | None = column("Largest -log10 p from genotypes, excluding knock-downs.")
    n_studies: int = column("Number of studies in which any method supports it from genotypes.")
    n_cohorts: int = column(_COHORT_COUNT)
    n_replicated: int = column(
        "Number of independent studies that replicate a supported interaction of these loci."
    )
    n_failed: int = column("Number of studies that tested it and did not replicate it.")
    n_untestable: int = column("Number of studies that have the trait but could not test it.")
    n_eqtl_genes: int = column(
        "Number of its genes that have an expression quantitative trait locus (eQTL)."
    )
    n_cell_lines: int = column("Number of cell lines in which its genes were silenced together.")
    n_cell_lines_supported: int = column(
        "Number of those cell lines in which the effects were non-additive."
    )
    n_published: int = column("Number of rows of `published` that name all of its genes.")
