"""Decide which outputs get disclosure control, and apply it to those of an earlier version."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from compute.genome.species import HUMAN, infer_species_name
from compute.stats.coarsening import is_dominated
from warehouse.disclosure.columns import find_column_roles
from warehouse.disclosure.policy import (
    DOMINATED_RANKS_CLAIM,
    DOMINATED_TRAITS_CLAIM,
    DisclosurePolicy,
)
from warehouse.schema.base import TableSchema, describe_table
from warehouse.schema.cohort import Phenotypes, Samples, Variants
from warehouse.schema.interactions import Interactions
from warehouse.schema.registry import TABLES
from warehouse.storage.links import link_parts
from warehouse.storage.manifest import AnalysisState, Manifest, OutputRecord
from warehouse.storage.outputs import OutputReader, OutputWriter
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace

_IMPORT_ANALYSIS = "sumstats"

Outputs = Mapping[str, OutputReader]


def build_study_policy(
    analysis: str, outputs: Outputs, stated: bool | None
) -> DisclosurePolicy | None:
    """Return the policy of one analysis of a study, or None if its results are published exactly.

    Args:
        analysis: The analysis's name.
        outputs: The study's outputs that the analysis rests on, by analysis name.
        stated: Whether the study file asks for disclosure control, directly or by its species.
            With None, the outputs decide, and an unknown species counts as human.
    """
    records = {name: reader.output for name, reader in outputs.items()}
    facts = {
        key: value for record in records.values() for key, value in record.facts.items() if value
    }
    species = facts.get("species") or infer_species_name(facts.get("build"))
    is_required = species in (None, HUMAN) if stated is None else stated
    has_samples = any(describe_table(Samples).name in record.parts for record in records.values())
    if not (is_required and has_samples) or analysis == _IMPORT_ANALYSIS:
        return None
    imported = records.get(_IMPORT_ANALYSIS)
    return DisclosurePolicy(
        sample_count=facts.get("samples_kept") or facts.get("n_samples") or 1,
        ploidy=facts.get("ploidy", 2),
        dominated_traits=_list_claims(records.values(), DOMINATED_TRAITS_CLAIM),
        dominated_rank_traits=_list_claims(records.values(), DOMINATED_RANKS_CLAIM),
        imported_traits=frozenset(imported.claims.get("traits", ()) if imported else ()),
        variants_path=outputs["qc"].get_table_path(Variants) if "qc" in outputs else None,
    )


def build_comparison_policy(records: Iterable[OutputRecord]) -> DisclosurePolicy | None:
    """Return the policy of a comparison that reads `records`, or None if none of them has one.

    A trait is dominated in one study and not in another, so a comparison marks such rows itself.
    """
    is_required = any(record.is_protected for record in records)
    return DisclosurePolicy(sample_count=1) if is_required else None


def _list_claims(records: Iterable[OutputRecord], claim: str) -> frozenset[str]:
    return frozenset(trait for record in records for trait in record.claims.get(claim, ()))


def protect_earlier_outputs(workspace: Workspace, manifest: Manifest) -> None:
    """Replace each output that predates disclosure control by a copy to which it is applied.

    Args:
        workspace: The workspace that stores the outputs. The caller holds its publishing lock.
        manifest: An editable copy of the current manifest. The replaced outputs' directories are
            not deleted, and it no longer refers to them.
    """
    for study, states in manifest.studies.items():
        if _has_earlier_output(states):
            outputs = _open_readers(workspace, study, states)
            policy = _build_earlier_policy(outputs)
            manifest.studies[study] = {
                name: _protect_state(
                    workspace, study, state, None if name == _IMPORT_ANALYSIS else policy
                )
                for name, state in states.items()
            }
    if _has_earlier_output(manifest.across):
        manifest.across = {
            name: _protect_state(
                workspace, CROSS_STUDY_KEY, state, _build_earlier_comparison_policy(manifest, state)
            )
            for name, state in manifest.across.items()
        }


def _has_earlier_output(states: Mapping[str, AnalysisState]) -> bool:
    return any(state.output and state.output.is_protected is None for state in states.values())


def _open_readers(workspace: Workspace, study: str, states: Mapping[str, AnalysisState]) -> Outputs:
    return {
        name: OutputReader(workspace, study, state.output)
        for name, state in states.items()
        if state.output
    }


def _build_earlier_policy(outputs: Outputs) -> DisclosurePolicy | None:
    """Return the policy of a study whose `outputs` do not record its dominated traits."""
    policy = build_study_policy("", outputs, None)
    if policy is None:
        return None
    intact = {
        name: reader
        for name, reader in outputs.items()
        if reader.output.is_intact(reader.workspace, reader.study)
    }
    dominated: set[str] = set()
    for reader in intact.values():
        values: pd.DataFrame = reader.read_dataframe(Phenotypes, ["trait", "value"])
        groups = values.groupby("trait")["value"]
        dominated |= {str(trait) for trait, group in groups if is_dominated(group.to_numpy())}
    return replace(
        policy,
        dominated_traits=frozenset(dominated),
        variants_path=policy.variants_path if "qc" in intact else None,
        trusts_summaries=False,
    )


def _build_earlier_comparison_policy(
    manifest: Manifest, state: AnalysisState
) -> DisclosurePolicy | None:
    records = [output for study, _, output in manifest.iter_outputs() if study in state.studies]
    policy = build_comparison_policy(records)
    dominated_traits = _list_claims(records, DOMINATED_TRAITS_CLAIM)
    return policy and replace(policy, dominated_traits=dominated_traits, trusts_summaries=False)


def _protect_state(
    workspace: Workspace, study: str, state: AnalysisState, policy: DisclosurePolicy | None
) -> AnalysisState:
    earlier = state.output
    if earlier is None or earlier.is_protected is not None:
        return state
    output = earlier.model_copy(update={"is_protected": policy is not None}, deep=True)
    if policy and "traits" in output.claims:
        output.claims[DOMINATED_TRAITS_CLAIM] = sorted(policy.dominated_traits)
    tables = [
        TABLES[name]
        for name in earlier.parts.keys() & TABLES.keys()
        if (roles := find_column_roles(TABLES[name])).is_rounded or roles.estimates
    ]
    if policy and tables:
        output.folder = f"{earlier.folder.rpartition('-')[0]}-{uuid.uuid4().hex[:16]}"
        workspace.private_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        link_parts(workspace, earlier, study, output, study)
        writer = OutputWriter(workspace, study, output, policy)
        trait_by_interaction = _read_interaction_traits(OutputReader(workspace, study, earlier))
        for table in tables:
            # A damaged part stays missing, so that the next refresh rebuilds it.
            output.get_part_path(workspace, study, table.name).unlink(missing_ok=True)
            if earlier.is_part_intact(workspace, study, table.name, force_checksum=True):
                path = earlier.get_part_path(workspace, study, table.name)
                read_rows = partial(_iter_stored_rows, table, path, trait_by_interaction)
                writer.write_batches(table, read_rows())
                # The exact part lacks what is withheld, and the inputs may no longer exist.
                if any(policy.withhold_rows(table, rows) is not rows for rows in read_rows()):
                    writer.write_original(table, path)
    return state.model_copy(update={"output": output})


def _read_interaction_traits(reader: OutputReader) -> dict[str, str]:
    """Return the trait of each interaction that `reader` stores intact, by interaction ID."""
    name, output = describe_table(Interactions).name, reader.output
    if name not in output.parts or not output.is_part_intact(
        reader.workspace, reader.study, name, force_checksum=True
    ):
        return {}
    rows = reader.read_dataframe(Interactions, ["interaction_id", "trait"])
    return dict(zip(rows["interaction_id"], rows["trait"], strict=True))


def _iter_stored_rows(
    table: TableSchema, path: Path, trait_by_interaction: Mapping[str, str]
) -> Iterator[pa.Table]:
    """Stream the part at `path`, with NULL in the columns that `table` has gained since.

    Rows that describe an interaction get its `trait`, which disclosure control reads.
    """
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches():
            rows = pa.table(batch)
            for column in table.stored_columns:
                if column.name not in rows.column_names:
                    rows = rows.append_column(column.name, pa.nulls(len(rows), column.arrow))
            if "interaction_id" in rows.column_names and "trait" not in rows.column_names:
                traits = map(trait_by_interaction.get, rows["interaction_id"].to_pylist())
                rows = rows.append_column("trait", pa.array(traits, pa.string()))
            yield rows
