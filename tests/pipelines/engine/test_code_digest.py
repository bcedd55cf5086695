"""The code digest changes with behaviour, and with nothing else."""

import pytest

from pipelines.engine import code_digest

SOURCES = {
    "pipelines/step.py": '''
"""An analysis."""
from compute import method
from compute.shared import scale_values
from warehouse.schema.tables import Estimates

def run(values):
    """Run it."""
    from compute.lazy import OFFSET
    return Estimates, method.fit_model(scale_values(values)) + OFFSET  # a comment
''',
    "compute/__init__.py": "",
    "compute/method/__init__.py": "from compute.method.fit import fit_model\n",
    "compute/method/fit.py": """
from math import floor
ITERATIONS = 10
REGISTRY = {}
REGISTRY["tolerance"] = 0.1

class Solver:
    def solve(self, values):
        return floor(values) * ITERATIONS

def fit_model(values):
    return Solver().solve(values)
""",
    "compute/method/fit.yaml": "threshold: 1\n",
    "compute/shared.py": "def scale_values(v):\n    return 2 * v\n\ndef unused():\n    return 1\n",
    "compute/lazy.py": "OFFSET = 3\n",
    "warehouse/schema/tables.py": 'class Estimates:\n    beta: float = column("The effect.")\n',
}


def run(values):
    """Stands for `pipelines.step.run` as an entry point."""


run.__module__ = "pipelines.step"


def clear_caches():
    for function in vars(code_digest).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.fixture
def digest_after_edit(tmp_path, monkeypatch):
    """Return a function that replaces text in one of `SOURCES`, and digests the result."""
    monkeypatch.setattr(code_digest, "SOURCE_ROOT", tmp_path)

    def compute(path=None, old="", new=""):
        for name, text in SOURCES.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            assert name != path or old in text
            (tmp_path / name).write_text(text.replace(old, new, 1) if name == path else text)
        clear_caches()
        return code_digest.compute_code_digest([run])

    yield compute
    clear_caches()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pipelines/step.py", "a comment", "another comment"),
        ("pipelines/step.py", "Run it.", "Run the analysis."),
        ("pipelines/step.py", '"""An analysis."""', ""),
        ("compute/shared.py", "    return 2 * v", '    """Scale."""\n    return (\n 2*v\n)'),
        ("compute/shared.py", "return 1", "return 2"),
        ("compute/shared.py", "def unused", "import os\ndef added():\n    pass\ndef unused"),
        ("compute/method/fit.yaml", "threshold", "# a comment\nthreshold"),
        ("warehouse/schema/tables.py", "The effect.", "The effect per allele."),
        ("warehouse/schema/tables.py", "class Est", "class Added:\n    x: int\nclass Est"),
    ],
)
def test_documentation_layout_and_unused_code_change_nothing(digest_after_edit, path, old, new):
    assert digest_after_edit(path, old, new) == digest_after_edit()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pipelines/step.py", "+ OFFSET", "- OFFSET"),
        ("compute/shared.py", "2 * v", "3 * v"),
        ("compute/lazy.py", "3", "4"),
        ("compute/method/fit.py", "= 10", "= 11"),
        ("compute/method/fit.py", "* ITERATIONS", "+ ITERATIONS"),
        ("compute/method/fit.py", "import floor", "import ceil as floor"),
        ("compute/method/fit.py", "0.1", "0.2"),
        ("compute/method/fit.yaml", "1", "2"),
        ("warehouse/schema/tables.py", "float", "int"),
    ],
)
def test_any_reachable_behaviour_changes_the_digest(digest_after_edit, path, old, new):
    assert digest_after_edit(path, old, new) != digest_after_edit()
