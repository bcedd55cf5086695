"""Which studies a viewer may see, given the published lists and the study files."""

import pytest

from warehouse.access.policy import find_hidden_studies
from warehouse.storage.manifest import AnalysisState, Manifest
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.viewers import Viewer

ANA, GUEST = Viewer("Ana@Lab.example", True), Viewer("guest@partner.example", True)


@pytest.mark.parametrize(
    ("viewer", "expected"),
    [
        (ANA, True),
        (GUEST, True),
        (Viewer("ana@lab.example", is_domain_member=False), True),
        (Viewer("guest@partner.example", is_domain_member=False), False),
        (Viewer("ben@lab.example", True), False),
        (Viewer("guest@sub.partner.example", True), False),
        (Viewer("@partner.example", True), False),
        (Viewer("\N{KELVIN SIGN}ai@lab.example", True), False),
        (Viewer(), False),
    ],
)
def test_a_list_admits_its_addresses_and_the_members_of_its_domains(viewer, expected):
    assert viewer.is_listed(["ana@lab.example", "kai@lab.example", "@Partner.example"]) == expected


def test_both_the_published_list_and_the_current_file_must_admit_a_viewer(lab):
    def list_admitted():
        manifest = read_published_manifest(lab.workspace)
        viewers = (ANA, GUEST, Viewer())
        return [item for item in viewers if not find_hidden_studies(lab.workspace, manifest, item)]

    path = lab.studies_directory / "trial.yaml"
    path.write_text("title: Trial\n")
    assert lab.refresh_without_dagster("trial") == []
    assert list_admitted() == [ANA, GUEST, Viewer()]

    for content, expected in [
        ("access: [ana@lab.example]", [ANA]),
        ('access: "@partner.example"', [GUEST]),
        ("access: []", []),
        ("access:", []),
        ("access: every", []),
        ("access: [@lab.example]", []),
        ("access: ana@lab.example, guest@partner.example", []),
    ]:
        path.write_text(content)
        assert list_admitted() == expected, content

    path.write_text("title: Trial\naccess: [ana@lab.example]")
    study_run_id = lab.get_run_ids()["trial", "study"]
    assert lab.refresh_without_dagster("trial") == []
    assert lab.get_run_ids()["trial", "study"] == study_run_id
    path.write_text("title: Trial\nacess: [ana@lab.example]")
    assert len(lab.refresh_without_dagster("trial")) == 1
    assert list_admitted() == [ANA]
    path.unlink()
    assert list_admitted() == [ANA]

    path.write_text("title: Trial\n")
    assert len(lab.refresh_without_dagster("trial")) == 1
    assert list_admitted() == [ANA]
    assert "`access: everyone`" in lab.run_command("check", expect_success=False)

    path.write_text("title: Trial\naccess: everyone")
    assert list_admitted() == [ANA]
    assert lab.refresh_without_dagster("trial") == []
    assert list_admitted() == [ANA, GUEST, Viewer()]
    path.write_text("title: Trial\n")
    assert lab.refresh_without_dagster("trial") == []


def test_an_unpublished_list_admits_only_the_local_viewer(lab):
    manifest = Manifest(studies={"trial": {"access": AnalysisState(problem="It has not run.")}})
    assert find_hidden_studies(lab.workspace, manifest, ANA) == {"trial"}
    assert find_hidden_studies(lab.workspace, manifest, Viewer(is_local=True)) == set()
