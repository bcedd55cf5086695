"""Dagster's record shows what a run published, and nothing else."""

import dagster as dg

from pipelines.orchestration.definitions import build_definitions, open_instance
from pipelines.orchestration.study_assets import PARTITIONS, STUDY_JOB
from testing.studies.cohorts import SIMULATED_ANALYSES, VARIANT_COUNT


def read_events(lab):
    """Return the latest run's ID, its materialisations by asset, and its evaluated checks."""
    with open_instance(lab.workspace) as instance:
        run_id = instance.get_runs(limit=1)[0].run_id
        events = [entry.dagster_event for entry in instance.all_logs(run_id) if entry.dagster_event]
    materialisations = {
        event.asset_key.to_user_string(): event.step_materialization_data.materialization
        for event in events
        if event.is_step_materialization
    }
    checks = {
        (data.asset_key.to_user_string(), data.check_name): data.passed
        for data in (event.event_specific_data for event in events)
        if isinstance(data, dg.AssetCheckEvaluation)
    }
    return run_id, materialisations, checks


def materialise_assets(lab, *names):
    """Run the job as Dagster's UI does: with every asset, or with `names`."""
    with open_instance(lab.workspace) as instance:
        instance.add_dynamic_partitions(PARTITIONS, ["one"])
        job = build_definitions(lab.workspace).resolve_job_def(STUDY_JOB)
        result = job.execute_in_process(
            instance=instance,
            partition_key="one",
            asset_selection=[dg.AssetKey(name) for name in names] or None,
            raise_on_error=False,
        )
    return result.success


def test_a_refresh_records_each_asset_with_its_tables_and_checks(lab):
    lab.add_simulated_study("one")
    lab.run_command("refresh")
    assert lab.get_analysis_states() == dict.fromkeys(SIMULATED_ANALYSES, "fresh")
    run_id, materialisations, checks = read_events(lab)
    assert set(lab.get_run_ids().values()) == {run_id}
    gwas = materialisations["gwas"]
    assert (gwas.partition, gwas.metadata["tests"].value) == ("one", 2 * VARIANT_COUNT)
    row_counts = dict(
        lab.query_rows("SELECT table_name, n_rows FROM parts WHERE analysis = 'gwas'")
    )
    assert gwas.metadata["rows"].value == row_counts
    assert gwas.metadata["dagster/row_count"].value == sum(row_counts.values())
    columns = {
        column.name: column.type for column in gwas.metadata["dagster/column_schema"].schema.columns
    }
    assert columns["associations.beta"] == "DOUBLE"
    published_checks = lab.query_rows("SELECT analysis, name, passed FROM checks")
    assert checks == {(analysis, name): passed for analysis, name, passed in published_checks}
    with open_instance(lab.workspace) as instance:
        assert not instance.telemetry_enabled
    terms = lab.query_rows("SELECT trait, variants FROM iform_terms ORDER BY ALL")
    assert terms == [("height", ["v10"]), ("height", ["v10", "v70"]), ("height", ["v70"])]


def test_materialise_all_reports_only_the_analyses_and_checks_that_ran(published):
    assert materialise_assets(published)
    _, materialisations, checks = read_events(published)
    assert tuple(materialisations) == SIMULATED_ANALYSES
    assert ("loci", "reference_fits") not in checks  # declared, but there is no LD reference

    published.edit_study("one", genotypes=None, iform=None)
    assert materialise_assets(published)
    _, materialisations, checks = read_events(published)
    assert published.get_analysis_states() == dict.fromkeys(materialisations, "fresh")
    assert list(materialisations) == ["study", "phenotypes", "cohort"]
    assert list(checks) == [("cohort", "samples_match")]


def test_a_failure_fails_the_run_and_only_the_published_assets_are_reported(published):
    published.edit_study("one", gwas={"traits": ["absent"]})
    assert not materialise_assets(published)
    assert set(SIMULATED_ANALYSES) - set(read_events(published)[1]) == {"gwas", "loci"}


def test_a_successful_run_clears_the_failures_of_absent_analyses(published):
    def get_partition_status(name):
        partitions = dg.DynamicPartitionsDefinition(name=PARTITIONS)
        with open_instance(published.workspace) as instance:
            return instance.get_status_by_partition(dg.AssetKey(name), ["one"], partitions)["one"]

    published.edit_study("one", gwas={"traits": ["absent"]})
    assert not materialise_assets(published)
    assert get_partition_status("gwas").value == "FAILED"
    get_partition_status("regle")  # fills Dagster's cache, as opening its UI does
    published.edit_study("one", gwas={})
    assert materialise_assets(published)
    assert get_partition_status("gwas").value == "MATERIALIZED"
    assert get_partition_status("regle") is None


def test_an_outdated_ancestor_of_a_selected_asset_is_reported_too(published):
    published.edit_study("one", gwas={"min_maf": 0.02})
    assert materialise_assets(published, "loci")
    assert set(read_events(published)[1]) == {"gwas", "loci"}


def test_each_kind_of_comparison_that_runs_is_its_own_asset(published):
    published.add_simulated_study("two", seed=1, iform=None, build="GRCh38")
    published.edit_study("one", iform=None, build="GRCh38")
    published.run_command("refresh")
    _, materialisations, _ = read_events(published)
    assert list(materialisations) == ["study_overlaps", "meta_associations"]  # no findings
    assert materialisations["study_overlaps"].metadata["rows"].value["study_overlaps"] == 2


def test_the_lineage_shows_inputs_from_other_studies(lab):
    graph = build_definitions(lab.workspace).resolve_asset_graph()
    other_studies_qc = dg.AssetKey(["other_studies", "qc"])
    assert other_studies_qc in graph.get(dg.AssetKey("reference")).parent_keys
    assert graph.get(other_studies_qc).parent_keys == {dg.AssetKey("qc")}
