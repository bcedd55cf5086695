"""Functional interpretation of loci: candidate variants, genes, gene sets and co-expression."""

from warehouse.schema.base import TEXT_LIST, ResultTable, column, key
from warehouse.schema.descriptions import CHROM, POS, TRAIT

_GENE = "Gene symbol, or else gene ID."
_CONDITION = "Condition from whose samples the network is built."
_MODULE = "Module number, from 1 for the largest; 0 for unassigned genes."
_FISHER = "-log10 p of the one-sided Fisher's exact test"


class _AnalysisColumns(ResultTable):
    """The key columns of the loci that one analysis found for one trait."""

    trait: str = key(TRAIT)
    analysis: str = key("Analysis that found the loci, such as `gwas`, `sumstats` or `pairwise`.")


class _LeadColumns(_AnalysisColumns):
    """The key columns of one lead variant."""

    lead_variant: str = key("Lead variant of a locus, or a variant of an interaction.")


class InterpretedLeads(_LeadColumns, table=True):
    """The lead variants that are interpreted."""

    __tablename__ = "interpreted_leads"

    chrom: str = column(CHROM)
    pos: int = column(POS)
    locus: int = column(
        "Locus number. Lead variants that share a gene or are close together have one number, "
        "and count once in tests."
    )


class CandidateVariants(_LeadColumns, table=True):
    """Each lead variant, and the variants in linkage disequilibrium (LD) with it."""

    __tablename__ = "candidate_variants"

    variant: str = key("Variant ID in the genotypes. The lead variant keeps its original ID.")
    chrom: str = column(CHROM)
    pos: int = column(POS)
    r2: float = column("LD (r²) with the lead variant.")
    region: str = column(
        "`in a gene`; `upstream` or `downstream`, within 1 kb of a gene; or `intergenic`."
    )


class CandidateAnnotations(ResultTable, table=True):
    """The peaks, chromatin states, signals and scores at each candidate variant."""

    __tablename__ = "candidate_annotations"

    variant: str = key("Variant ID, as in `candidate_variants`.")
    annotation: str = key(
        "Name of the annotation file, with the state or column if the file has several."
    )
    value: float | None = column("Score or signal; NULL for a peak or a state.")


class MappedGenes(_LeadColumns, table=True):
    """The genes mapped to each lead's candidate variants, by type and source of evidence."""

    __tablename__ = "mapped_genes"

    gene: str = key(_GENE)
    evidence: str = key("Type of evidence: `position`, `eqtl` or `contact`.")
    source: str = key("Study or file that provides the evidence; empty for `position`.")
    gene_id: str = column("Gene ID, as in `genes`.")
    chrom: str = column("Chromosome of the gene.")
    tss: int = column("Position of the gene's transcription start site (TSS).")
    n_variants: int = column("Number of candidate variants that provide this evidence.")
    variant: str = column(
        "Best of those variants: the nearest, the most significant, or the one in strongest LD."
    )
    distance: int | None = column(
        "For `position` evidence, the distance from `variant` to the gene in base pairs."
    )
    neglog10p: float | None = column("For `eqtl` evidence, the -log10 p of `variant`.")


class _EnrichmentColumns(_AnalysisColumns):
    """The columns of an enrichment test that counts loci."""

    n_loci: int = column("Number of loci tested.")
    overlap: int = column("Number of loci that overlap the gene set or annotation.")
    expected: float = column("Overlap expected for matched control loci.")
    neglog10p: float = column("-log10 of the exact probability of at least the observed overlap.")
    fdr: float = column(
        "Benjamini-Hochberg false discovery rate (FDR) within the trait, analysis and kind."
    )


class Enrichment(_EnrichmentColumns, table=True):
    """Gene-set enrichment of the mapped genes.

    The default test counts loci, and compares them with control loci that are matched on the number
    and size of their genes.
    """

    gene_set: str = key(
        "Name of the gene set, with its library's name if another library has the same set name."
    )
    library: str = column("Name of the gene-set file.")
    kind: str = column("`term` for a set from `gene_sets`, or `regulator`.")
    set_size: int = column("Number of the set's genes among those that could have been mapped.")
    genes: list[str] = column("Genes of the set that were mapped.", type=TEXT_LIST)
    fisher_neglog10p: float = column(
        f"{_FISHER}, which treats the genes of one locus as independent."
    )
    deprioritised_neglog10p: float | None = column(
        "For lo-siRF, the same test for the screened genes that it did not prioritise."
    )
    versus_neglog10p: float | None = column(
        f"For lo-siRF, {_FISHER} of the prioritised against the deprioritised genes."
    )
    domain_overlap: int = column(
        "Number of loci whose first lead variant is in the regulatory domain of a gene in the set."
    )
    domain_neglog10p: float = column(
        "-log10 p of `domain_overlap` against all tested variants, as in GREAT."
    )


class AnnotationEnrichment(_EnrichmentColumns, table=True):
    """Enrichment of the loci in each annotation.

    Control variants are matched on allele frequency, number of LD proxies and distance to a gene.
    """

    __tablename__ = "annotation_enrichment"

    annotation: str = key(
        "A gene region, a peak set or a chromatin state; or the top 5% of a score or signal."
    )
    candidate_share: float = column(
        "Proportion of the candidate variants that are in the annotation."
    )
    background_share: float = column("The same proportion in a sample of all variants.")
    fisher_neglog10p: float = column(f"{_FISHER} of those proportions, which ignores LD.")


class RegulatorRanks(_AnalysisColumns, table=True):
    """Transcription factors, ranked by Fisher's exact test over all of their libraries.

    The ranking is not itself a significance test.
    """

    __tablename__ = "regulator_ranks"

    prioritised: bool = key(
        "True for the mapped genes; false for the genes that lo-siRF screened but did not "
        "prioritise."
    )
    regulator: str = key("Transcription factor: the first word of its gene sets' names.")
    rank: int = column("Rank, from 1, by `n_significant` and then by `mean_scaled_rank`.")
    n_libraries: int = column("Number of libraries that include the regulator.")
    n_significant: int = column("Number of libraries in which its best gene set has p below 0.05.")
    mean_scaled_rank: float = column(
        "Mean over libraries of its rank divided by the library's largest rank."
    )


class GeneTissues(ResultTable, table=True):
    """The expression of the mapped genes in each tissue."""

    __tablename__ = "gene_tissues"

    gene: str = key(_GENE)
    tissue: str = key("Tissue: a column of the `interpret.tissues` file.")
    value: float = column("Expression, in the file's units.")


class Coassociations(_AnalysisColumns, table=True):
    """The terms or regulators shared by each pair of genes from two loci of an interaction."""

    gene_a: str = key(_GENE)
    gene_b: str = key("The other gene, which is later in genome order.")
    kind: str = key("`term` or `regulator`.")
    shared: list[str] = column("Gene sets that contain both genes.", type=TEXT_LIST)
    score: float = column(
        "Jaccard index: the number of sets with both genes, divided by the number with either."
    )
    rank_p: float = column(
        "Proportion of pairs of screened genes with at least this score. It is not corrected for "
        "multiple testing."
    )
    n_pairs: int = column("Number of pairs of screened genes.")


class UnmatchedGenes(ResultTable, table=True):
    """Gene names in an input that match none of the genes in use."""

    __tablename__ = "unmatched_genes"

    source: str = key("Name of the input.")
    name: str = key("Gene name, as it is written in the input.")


class CoexpressionFits(ResultTable, table=True):
    """The scale-free topology fit of the co-expression network at each soft-thresholding power."""

    __tablename__ = "coexpression_fits"

    condition: str = key(_CONDITION)
    power: int = key("Soft-thresholding power, to which correlations are raised.")
    fit: float | None = column(
        "R² of log frequency on log connectivity; negated if the slope is positive."
    )
    mean_connectivity: float = column("Mean over genes of the sum of a gene's edge weights.")
    chosen: bool = column("Whether the networks use this power.")


class CoexpressionGenes(ResultTable, table=True):
    """One row per gene in each condition's co-expression network."""

    __tablename__ = "coexpression_genes"

    condition: str = key(_CONDITION)
    gene: str = key(_GENE)
    module: int = column(_MODULE)
    connectivity: float = column("Sum of the gene's edge weights.")


class CoexpressionModules(ResultTable, table=True):
    """Each co-expression module, labelled with its most enriched gene set."""

    __tablename__ = "coexpression_modules"

    condition: str = key(_CONDITION)
    module: int = key(_MODULE)
    number: int = column("Number of the condition: 1 or 2.")
    n_genes: int = column("Number of genes in the module.")
    hub: str = column("Gene with the highest connectivity in the module.")
    label: str | None = column(
        "Most enriched gene set, if its `fdr` is below 0.05. The test treats co-expressed genes "
        "as independent, which they are not."
    )
    fdr: float | None = column(
        "False discovery rate (FDR) of that set over all sets, from Fisher's exact test among "
        "the network's genes."
    )


class ModuleOverlaps(ResultTable, table=True):
    """The overlap between each module of the first condition and each module of the second."""

    __tablename__ = "module_overlaps"

    module_a: int = key("Module in the first condition, as in `coexpression_modules`.")
    module_b: int = key("Module in the second condition.")
    n_genes: int = column("Number of genes in both modules.")
    neglog10p: float = column(f"{_FISHER} of the overlap.")


class CoexpressionEdges(ResultTable, table=True):
    """Network edges among the genes of candidate pairs and the hubs of the largest modules."""

    __tablename__ = "coexpression_edges"

    condition: str = key(_CONDITION)
    gene_a: str = key(_GENE)
    gene_b: str = key(_GENE)
    weight: float = column("Adjacency of the two genes.")


class PairConnectivities(ResultTable, table=True):
    """The edge of each candidate pair of genes, compared with all edges of the same network.

    The candidate pairs are the genes mapped to an interaction of any verdict, and those in `pairs`.
    """

    __tablename__ = "pair_connectivities"

    condition: str = key(_CONDITION)
    gene_a: str = key(_GENE)
    gene_b: str = key(_GENE)
    weight: float = column("Adjacency of the two genes.")
    rank_p: float = column(
        "The paper's empirical p-value: the proportion of all gene pairs with at least this "
        "adjacency. It is not corrected for the number of candidate pairs."
    )


class ConnectivityChanges(ResultTable, table=True):
    """The change between conditions in the edge of each candidate pair of genes."""

    __tablename__ = "connectivity_changes"

    gene_a: str = key(_GENE)
    gene_b: str = key(_GENE)
    weight_a: float = column("Adjacency in the first condition.")
    weight_b: float = column("Adjacency in the second condition.")
    z_a: float = column("`weight_a` as a z-score among all gene pairs.")
    z_b: float = column("`weight_b` as a z-score among all gene pairs.")
    change: float = column("`z_b` minus `z_a`.")
    rank_p: float = column(
        "The paper's statistic: the proportion of all gene pairs that change at least as much. "
        "It is not a significance test."
    )
    permutation_p: float = column(
        "P-value of the change in the genes' correlation, from permuting the condition labels."
    )
    fdr: float = column(
        "Benjamini-Hochberg false discovery rate (FDR) of `permutation_p` over these pairs."
    )
