"""The `coexpression` analysis: weighted co-expression networks, in one condition or two."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.interpret import enrichment, network
from compute.interpret.modules import UNASSIGNED, cut_dynamic_tree, merge_close_modules
from compute.stats.pvalues import adjust_benjamini_hochberg
from pipelines.analyses.inputs.gene_lookup import load_genes, look_up_genes
from pipelines.analyses.interpret.analysis import INTERACTING_GENE_PAIRS
from pipelines.analyses.interpret.expression import read_expression_by_condition
from pipelines.analyses.interpret.gene_sets import GeneMatcher, GeneSets
from pipelines.analyses.interpret.settings import CoexpressionSection, CoexpressionSettings
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.readers.annotations.genes import find_gene_indices
from pipelines.readers.files import format_examples
from warehouse.common.errors import InterlociError
from warehouse.schema import interpret as schema

MAX_PAIRS = 20_000
MAX_PLOTTED_GENES = 48
_PLOTTED_MODULES = 6
_PLOTTED_HUBS_PER_MODULE = 5


@dataclass(frozen=True)
class CoexpressionMetadata:
    """The number of genes in the networks, their soft-thresholding power, and their conditions."""

    genes: int
    power: int
    conditions: list[str]


def run_coexpression(context: AnalysisContext[CoexpressionSettings]) -> CoexpressionMetadata | None:
    """Find each condition's modules, and compare the connectivity of candidate gene pairs."""
    settings = context.settings.interpret.coexpression
    if not settings:
        context.add_note("No co-expression network is built: give `coexpression`.")
        return None
    expression, note = read_expression_by_condition(settings, context.directory)
    context.add_note(note)
    profiles = {
        name: network.normalize_expression(values.to_numpy()) for name, values in expression.items()
    }
    matcher = GeneMatcher(context, _identify_genes(context, next(iter(expression.values())).index))
    names = matcher.genes["name"].to_numpy()
    pairs = _select_pairs(context, settings, matcher.genes)
    gene_sets = _read_module_gene_sets(context, matcher)
    weighting = _select_weighting(context, settings, profiles)

    tables, memberships = TableCollector(), []
    for number, (condition, profile) in enumerate(profiles.items(), 1):
        detect_modules = partial(_detect_modules, settings, weighting, profile)
        modules, connectivity = context.runner.run_once(f"modules-{number}", detect_modules)
        membership = pd.DataFrame({"gene": names, "module": modules, "connectivity": connectivity})
        memberships.append(membership)
        rows: RowsByTable = {
            schema.CoexpressionGenes: membership,
            schema.CoexpressionModules: _summarize_modules(membership, gene_sets),
        }
        if len(pairs):
            ranks = network.rank_edge_weights(profile, weighting, pairs)
            rows[schema.PairConnectivities] = ranks.assign(
                gene_a=names[pairs[:, 0]], gene_b=names[pairs[:, 1]]
            )
        tables.add_rows(rows, condition=condition, number=number)
    if len(profiles) == 2:
        tables.add_rows({schema.ModuleOverlaps: _compute_module_overlaps(*memberships)})

    if len(profiles) == 2 and len(pairs):
        both_profiles = list(profiles.values())
        rng = create_chunk_rng(context.settings.seed, "conditions")
        p_values = network.compute_permutation_p(both_profiles, pairs, settings.permutations, rng)
        changes = network.compare_edge_weights(both_profiles, weighting, pairs).assign(
            permutation_p=p_values,
            fdr=adjust_benjamini_hochberg(p_values),
            gene_a=names[pairs[:, 0]],
            gene_b=names[pairs[:, 1]],
        )
        tables.add_rows({schema.ConnectivityChanges: changes})
        pairs = pairs[np.argsort(p_values, kind="stable")]
    else:
        context.add_note(
            "No change of connectivity is tested: that needs two conditions, and an "
            "interaction or `pairs`."
        )

    genes_a, genes_b = _select_plotted_edges(memberships[0], pairs).T
    for condition, profile in profiles.items():
        weights = weighting((profile[genes_a] * profile[genes_b]).sum(axis=1))
        edges = {"gene_a": names[genes_a], "gene_b": names[genes_b], "weight": weights}
        tables.add_rows({schema.CoexpressionEdges: pd.DataFrame(edges)}, condition=condition)
    tables.write_tables(context.writer)
    matcher.write_unmatched_genes()
    return CoexpressionMetadata(len(names), weighting.power, list(profiles))


def _identify_genes(
    context: AnalysisContext[CoexpressionSettings], row_names: pd.Index
) -> pd.DataFrame:
    """Return each row's `gene` and `symbol`, whichever the file has, and its display `name`."""
    genes = pd.DataFrame({"gene": row_names, "symbol": None})
    known_genes = load_genes(context)
    if known_genes is not None:
        matches = look_up_genes(known_genes, genes["gene"]).reset_index(drop=True)
        if matches["gene"].isna().all():
            raise InterlociError(
                "`interpret.coexpression`: no row is one of the study's `genes`. If the "
                "rows are samples, name their column `sample`."
            )
        genes = genes.assign(gene=matches["gene"].fillna(genes["gene"]), symbol=matches["symbol"])
    names = genes["symbol"].fillna(genes["gene"])
    return genes.assign(name=names.mask(names.duplicated(keep=False), row_names))


def _select_pairs(
    context: AnalysisContext[CoexpressionSettings],
    settings: CoexpressionSection,
    genes: pd.DataFrame,
) -> IntArray:
    """Return the distinct pairs of indices into `genes` to compare, shape (n_pairs, 2)."""
    named_pairs = [*settings.pairs, *context.upstream.load(INTERACTING_GENE_PAIRS)]
    names = pd.Series(np.ravel(named_pairs), dtype="str")
    gene_indices = find_gene_indices(genes, names)
    unmatched = names[gene_indices < 0].unique()
    if len(unmatched):
        context.add_note(
            f"{len(unmatched):,} genes of candidate pairs are not in the networks, such as "
            f"{format_examples(unmatched)}."
        )
    pairs = pd.DataFrame(np.sort(gene_indices.reshape(-1, 2))).drop_duplicates().to_numpy()
    pairs = pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] != pairs[:, 1])]
    if len(pairs) > MAX_PAIRS:
        context.add_note(f"Of {len(pairs):,} pairs of genes, the first {MAX_PAIRS:,} are compared.")
    return pairs[:MAX_PAIRS]


def _read_module_gene_sets(
    context: AnalysisContext[CoexpressionSettings], matcher: GeneMatcher
) -> GeneSets:
    specs = context.settings.interpret.gene_sets
    gene_sets = matcher.read_gene_sets(specs, source_suffix=", in the networks", is_optional=True)
    if specs and gene_sets.rows.empty:
        context.add_note(
            "Modules have no labels, since no set names their genes. The study's `genes` "
            "would match IDs with symbols."
        )
    return gene_sets


def _select_weighting(
    context: AnalysisContext[CoexpressionSettings],
    settings: CoexpressionSection,
    profiles: dict[str, np.ndarray],
) -> network.SoftThreshold:
    """Select the lowest power that makes every network scale-free, and store the fits.

    Both conditions have the same power, so that their edge weights are comparable.
    """
    fit_powers = partial(network.compute_scale_free_fits, signed=settings.signed)
    results = context.runner.map("fits", fit_powers, list(profiles.values()))
    fits = pd.concat(
        rows.assign(condition=condition) for condition, rows in zip(profiles, results, strict=True)
    )
    min_sample_count = min(profile.shape[1] for profile in profiles.values())
    default_power = network.get_default_power(min_sample_count, signed=settings.signed)
    worst_fits = fits.groupby("power")["fit"].min()
    scale_free_powers = worst_fits.index[worst_fits > network.MIN_SCALE_FREE_R2]
    power = settings.power or int(min(scale_free_powers, default=default_power))
    if not settings.power and scale_free_powers.empty:
        context.add_note(
            f"No power makes a scale-free network, so {default_power} is used. A batch or a "
            "subgroup can be the cause."
        )
    context.writer.write_table(schema.CoexpressionFits, fits.assign(chosen=fits["power"] == power))
    return network.SoftThreshold(power, settings.signed)


def _detect_modules(
    settings: CoexpressionSection, weighting: network.SoftThreshold, profile: np.ndarray
) -> tuple[IntArray, FloatArray]:
    """Return each gene's module and connectivity."""
    adjacency = weighting.compute_adjacency(profile)
    connectivity = adjacency.sum(axis=1)
    distances = network.compute_overlap_distances(adjacency)
    del adjacency  # frees an (n_genes, n_genes) array before the clustering
    modules = cut_dynamic_tree(distances, settings.min_module_size)
    return merge_close_modules(profile, modules, settings.merge_height), connectivity


def _summarize_modules(membership: pd.DataFrame, gene_sets: GeneSets) -> pd.DataFrame:
    """Return each module's size, hub gene and, if significant, its most enriched gene set."""
    rows = []
    for module, genes in membership.groupby("module"):
        hub = genes["gene"][genes["connectivity"].idxmax()]
        row = {"module": module, "n_genes": len(genes), "hub": hub}
        if module != UNASSIGNED and len(gene_sets.rows):
            is_member = (membership["module"] == module).to_numpy()
            p_values = 10 ** -enrichment.compute_gene_enrichment(is_member, gene_sets.members)
            fdr = adjust_benjamini_hochberg(p_values).min()
            if fdr < enrichment.SIGNIFICANCE_LEVEL:
                row |= {"label": gene_sets.rows["gene_set"][p_values.argmin()], "fdr": fdr}
        rows.append(row)
    return pd.DataFrame(rows).reindex(columns=["module", "n_genes", "hub", "label", "fdr"])


def _compute_module_overlaps(
    membership_a: pd.DataFrame, membership_b: pd.DataFrame
) -> pd.DataFrame:
    modules_a, modules_b = membership_a["module"].to_numpy(), membership_b["module"].to_numpy()
    assignments = pd.DataFrame({"module_a": modules_a, "module_b": modules_b})
    rows = assignments.value_counts().reset_index(name="n_genes")
    sizes_a = np.bincount(modules_a)[rows["module_a"]]
    sizes_b = np.bincount(modules_b)[rows["module_b"]]
    neglog10p = enrichment.compute_fisher_neglog10p(
        rows["n_genes"].to_numpy(), sizes_a, sizes_b, len(modules_a)
    )
    return rows.assign(neglog10p=neglog10p)


def _select_plotted_edges(membership: pd.DataFrame, pairs: IntArray) -> IntArray:
    """Return all pairs among the first modules' hubs and the first genes of `pairs`."""
    genes = membership[membership["module"].between(1, _PLOTTED_MODULES)]
    genes = genes.sort_values("connectivity", ascending=False)
    hubs = genes.groupby("module").head(_PLOTTED_HUBS_PER_MODULE).index
    interacting = pd.unique(pairs.ravel())[: MAX_PLOTTED_GENES - len(hubs)]
    plotted = pd.unique(np.concatenate([interacting, hubs]))
    return np.array(list(combinations(np.sort(plotted), 2)), int).reshape(-1, 2)


def validate_coexpression(context: ValidationContext[CoexpressionSettings]) -> None:
    """Read the expression files, and report the size of the networks."""
    settings = context.settings.interpret.coexpression
    if settings:
        _, note = read_expression_by_condition(settings, context.directory)
        context.log_message(note)


ANALYSIS = Analysis(
    name="coexpression",
    description="`coexpression_modules` by condition, and `connectivity_changes` between two.",
    order=380,
    settings=CoexpressionSettings,
    trigger_keys=("interpret",),
    requires=("interpret",),
    run=run_coexpression,
    validate=validate_coexpression,
)
