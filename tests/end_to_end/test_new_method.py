"""A new method consists of new files only. `toy_method/` holds those of a minimal one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from testing.documentation import REPOSITORY_ROOT

TOY_METHOD = Path(__file__).with_name("toy_method")
# Runs in the extended copy of the source, and prints what the test needs to know as JSON.
SCRIPT = """
import json, sys
from pathlib import Path

import dagster as dg

from pipelines.orchestration.definitions import open_instance
from testing.pages import get_page_text, list_page_links, render_page
from testing.workspace import WorkspaceDriver

lab = WorkspaceDriver(Path(sys.argv[1]))
report = {"refresh_after_upgrade": lab.run_command("refresh")}
lab.edit_study("one", toy={"traits": ["height"]})
lab.run_command("refresh")
with open_instance(lab.workspace) as instance:
    event = instance.get_latest_materialization_event(dg.AssetKey("toy"))
    report["asset_rows"] = event.asset_materialization.metadata["rows"].value
query = "SELECT interaction_id FROM interactions WHERE method = 'toy'"
((interaction_id,),) = lab.query_rows(query)
toy_page = render_page(lab.root, "toy", study="one", trait="height")
report["page_scores"] = toy_page.dataframe[0].value["score"].tolist()
report["menu"] = list_page_links(toy_page.sidebar)
interaction_page = render_page(lab.root, "interaction", study="one", id=interaction_id)
report["interaction_page"] = get_page_text(interaction_page)
print(json.dumps(report))
"""


def copy_source_with_toy_method(destination):
    for package in ("compute", "warehouse", "pipelines", "dashboard", "testing"):
        shutil.copytree(REPOSITORY_ROOT / package, destination / package)
    for path in TOY_METHOD.rglob("*.py"):
        target = destination / path.relative_to(TOY_METHOD)
        assert not target.exists()
        target.parent.mkdir(exist_ok=True)
        shutil.copy(path, target)


def test_a_new_method_gets_its_key_asset_table_verdict_and_page(published, tmp_path):
    copy_source_with_toy_method(tmp_path / "source")
    previous_run_ids = published.get_run_ids()
    command = [sys.executable, "-c", SCRIPT, published.root]
    output = subprocess.check_output(command, cwd=tmp_path / "source", text=True)
    report = json.loads(output.splitlines()[-1])

    assert report["refresh_after_upgrade"].startswith("one is fresh.\nFindings:")
    reruns = {key[1] for key, _ in published.get_run_ids().items() - previous_run_ids.items()}
    assert reruns == {"toy", "verdicts"}
    assert report["asset_rows"] == {"toy_pairs": 1}
    query = "SELECT trait, variants, verdict FROM interactions WHERE method = 'toy'"
    assert published.query_rows(query) == [("height", ["v10", "v70"], "supported")]
    assert 0.2 < report["page_scores"][0] < 1
    assert "toy" in report["menu"]
    assert "Toy method" in report["interaction_page"]
