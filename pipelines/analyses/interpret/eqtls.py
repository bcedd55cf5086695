"""The expression quantitative trait loci (eQTLs) of candidate variants, from files and studies."""

from collections.abc import Iterator

import pandas as pd

from pipelines.analyses.interpret.settings import InterpretSettings
from pipelines.framework.builds import get_study_build
from pipelines.framework.context import AnalysisContext
from pipelines.readers.annotations.variant_tables import read_eqtls
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name
from warehouse.schema.eqtel import EqtlGenes, Eqtls
from warehouse.storage.outputs import OutputReader

_EQTL_QUERY = """SELECT number, gene, neglog10p FROM part JOIN candidates USING (chrom, pos)
                 SEMI JOIN egenes USING (gene) WHERE neglog10p IS NOT NULL ORDER BY ALL"""


def iter_eqtl_sources(
    context: AnalysisContext[InterpretSettings], variants: pd.DataFrame, build: str | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each source's name, and its rows of `number` (variant index), `gene` and `neglog10p`.

    Args:
        context: The running analysis.
        variants: The candidate variants.
        build: The genome build that the files must be on, if known.
    """
    studies, files = _select_eqtl_studies(context), context.settings.interpret.eqtls
    for spec in files:
        yield spec.get_name(context.directory), read_eqtls(spec, context.directory, build, variants)
    candidates = variants[["chrom", "pos"]].assign(number=range(len(variants)))
    for study, reader in studies.items():
        egenes = reader.read_dataframe(EqtlGenes).query("is_egene")[["gene"]]
        with reader.query_table(Eqtls, candidates=candidates, egenes=egenes) as connection:
            yield study, connection.sql(_EQTL_QUERY).df()
    if not studies and not files:
        context.add_note(
            "No genes are mapped by eQTL: give `eqtls`, or a study on this `build` with `eqtel`."
        )


def _select_eqtl_studies(context: AnalysisContext[InterpretSettings]) -> dict[str, OutputReader]:
    """Return the `eqtl` output of each requested study on this build, including this study."""
    requested = context.settings.interpret.eqtl_studies
    build = get_study_build(context.upstream, context.settings.build)
    studies = {
        key: outputs
        for key, outputs in context.other_studies.items()
        if build and get_study_build(outputs) == build
    }
    studies[context.study] = context.upstream
    readers = {key: outputs["eqtl"] for key, outputs in studies.items() if "eqtl" in outputs}
    for key in sorted(set(requested or ()) - set(readers)):
        if key in context.other_studies:
            raise InterlociError(
                f"`interpret.eqtl_studies`: `{key}` is not on this study's `build`."
            )
        study_keys = [path.stem for path in context.directory.glob("*.y*ml")]
        if key not in study_keys:
            hint = suggest_closest_name(key, study_keys)
            raise InterlociError(f"`interpret.eqtl_studies`: there is no study `{key}`.{hint}")
        context.add_note(f"`{key}` has no fresh eQTLs, so it maps no gene yet.")
    return {key: reader for key, reader in readers.items() if requested is None or key in requested}
