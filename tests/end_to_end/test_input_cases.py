"""Small simulated files, each with a problem that users of other programs have reported.

`expected.yaml` gives each study a query and its value, or the pattern of an acceptable refusal.
"""

import re
import shutil

import pytest
import yaml

from testing.workspace import WorkspaceDriver


def find_problem(lab, key, case):
    """Refresh the study `key`, and describe any difference from what `case` expects."""
    messages = " ".join(error.message for error in lab.refresh_without_dagster(key))
    if messages:
        return None if "refusal" in case and re.search(case["refusal"], messages) else messages
    if "query" not in case:
        return "it is not refused"
    if "private." in case["query"]:
        [value] = lab.query_private_frame(case["query"]).iloc[:, 0]
    else:
        [(value,)] = lab.query_rows(case["query"])
    is_expected = value == pytest.approx(case["value"], abs=case["tolerance"])
    return None if is_expected else f"{value}, instead of {case['value']}"


def test_every_input_case_gives_its_expected_value_or_refusal(data, tmp_path):
    root = shutil.copytree(data.parent / "input-cases", tmp_path / "lab")
    lab, cases = WorkspaceDriver(root), yaml.safe_load((root / "expected.yaml").read_text())
    assert len(cases) == 24
    problems = {key: find_problem(lab, key, case) for key, case in cases.items()}
    failures = [f"{key}: {problem}" for key, problem in problems.items() if problem]
    assert not failures, "\n".join(failures)
