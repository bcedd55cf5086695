"""The location of a workspace, and of its private directory."""

import shutil

from testing.workspace import WorkspaceDriver


def test_path_that_looks_like_a_hive_partition_is_rejected(tmp_path):
    assert "without `=`" in WorkspaceDriver(tmp_path / "study=x" / "lab").run_command(
        "status", expect_success=False
    )


def test_external_private_directory_follows_a_move_but_not_a_copy(lab, tmp_path):
    lab.write_settings(private=str(tmp_path / "vault"))
    lab.add_simulated_study("one")
    lab.refresh_without_dagster("one")
    assert not list(lab.root.rglob("private.*"))

    shutil.copytree(lab.root, tmp_path / "copy", symlinks=True)
    copied_lab = WorkspaceDriver(tmp_path / "copy")
    assert "belongs to the workspace" in copied_lab.run_command("drop", "one", expect_success=False)

    shutil.rmtree(lab.root)
    query = "SELECT count(*) FROM private.phenotypes"
    assert "602" in copied_lab.run_command("sql", "--private", "--format", "csv", query)


def test_private_data_moves_when_the_setting_changes(published, tmp_path):
    expected_file_count = len(list(published.root.rglob("private.*")))
    for private_directory in (tmp_path / "vault", tmp_path / "safe"):
        published.write_settings(private=str(private_directory))
        assert "is fresh" in published.run_command("refresh")
        private_files = list(tmp_path.rglob("private.*"))
        assert len(private_files) == expected_file_count
        assert all(path.is_relative_to(private_directory) for path in private_files)
