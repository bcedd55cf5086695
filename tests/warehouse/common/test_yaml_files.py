"""Errors in a study file are explained in the file's own terms."""

import re

import pytest

from pipelines.engine.study import StudyFile
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import load_yaml

LIBRARY_WORDING = re.compile(
    r"Input should|Field required|valid (integer|number|list|string|dict|boolean)|Value error"
    r"|after validation|function-|list\[|literal\[|instance of|<block|scalar|token|documented form"
)


def explain_error(tmp_path, content):
    """Return the message for a study file that holds `content`, or "" if it is valid."""
    (tmp_path / "s.yaml").write_text(content)
    try:
        load_yaml(tmp_path / "s.yaml", StudyFile, label="s.yaml")
    except InterlociError as error:
        return error.message
    return ""


@pytest.mark.parametrize(
    ("content", "expected_ending"),
    [
        ("burden: {}", "unknown key `burden`."),
        ("gwsa: {}", "The nearest known key is `gwas`."),
        ("pheno: a.csv", "The nearest known key is `phenotypes`."),
        ("qc:\n  title: a", "It belongs at the top level, without indentation."),
        ("eqtl_studies: []", "It belongs under `interpret`."),
        ("seed: many", "`seed` should hold a whole number."),
        ("simulated: maybe", "`simulated` should hold `true` or `false`."),
        ("genes: {sheet: a}", "`genes` needs the key `file`."),
        ("sumstats: {file: a, trait: b, n: 0}", "`sumstats.n` should hold a value of at least 1."),
        ("sumstats: [{file: a, trait: b, kind: c}]", "should hold `quantitative` or `binary`."),
        ("sumstats: []", "`sumstats` should hold at least 1 item."),
        ("access: [@lab.example]", "Put quotes around text that starts with @, *, % or `."),
        ("qc:\n\tmin_maf: 0", "line 2: not valid YAML. Indent with spaces, not tabs."),
        ('genes: "C:\\genes.gtf"', "Put single quotes around text that has a backslash."),
    ],
)
def test_a_message_gives_the_key_and_a_remedy(tmp_path, content, expected_ending):
    assert explain_error(tmp_path, content).endswith(expected_ending)


def test_no_key_with_any_wrong_value_lets_library_wording_through(tmp_path):
    values = ["x", "-1.5", "[[x]]", "{x: y}", "[{x: [y]}]", "{traits: {x: y}, file: []}"]
    for value in values:
        content = "".join(f"{key}: {value}\n" for key in StudyFile.model_fields)
        message = explain_error(tmp_path, content)
        assert message
        assert not LIBRARY_WORDING.search(message), message
