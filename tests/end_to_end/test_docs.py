"""The documentation's examples run, and its links resolve."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import interloci
from testing.documentation import PAGES, REPOSITORY_ROOT, find_code_blocks
from testing.workspace import INTERLOCI_EXECUTABLE

PYTHON_PAGES = sorted({page for page, _ in find_code_blocks("python")})


@pytest.mark.parametrize("page", PYTHON_PAGES, ids=lambda page: page.name)
def test_a_pages_python_examples_run_in_order(page, published, monkeypatch, capsys):
    monkeypatch.chdir(published.root.parent)
    namespace = {}
    for _, code in find_code_blocks("python", [page]):
        exec(code, namespace)
    assert capsys.readouterr().out


def test_the_tutorial_runs_as_written(lab, tmp_path):
    pages = [REPOSITORY_ROOT / "docs/tutorial.md"]
    lab.add_simulated_study("cohort")
    lab.studies_directory.rename(tmp_path / "data")
    shutil.rmtree(lab.root)
    setup, *commands = (
        code for _, code in find_code_blocks("sh", pages) if "interloci up" not in code
    )
    path = f"{Path(INTERLOCI_EXECUTABLE).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    subprocess.run(["bash", "-ec", setup], cwd=tmp_path, env=environment, check=True)
    _, study_file = find_code_blocks("yaml", pages)[0]
    (lab.studies_directory / "cohort.yaml").write_text(study_file)
    script = "".join(commands)
    output = subprocess.check_output(["bash", "-ec", script], cwd=lab.root, env=environment)
    assert b"supported" in output
    assert (lab.root / "results.duckdb").exists()


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in list_anchors(path), f"{target}#{anchor}"


def test_the_api_reference_names_every_export():
    reference = (REPOSITORY_ROOT / "docs/api.md").read_text()
    assert [name for name in interloci.__all__ if f"`{name}" not in reference] == []
