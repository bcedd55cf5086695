"""The generated schema reference matches the declared tables."""

from warehouse.schema.reference import render_reference
from warehouse.schema.version import SOURCE_ROOT


def test_schema_reference_is_up_to_date():
    committed_text = (SOURCE_ROOT / "docs/schema.md").read_text()
    assert committed_text == render_reference() + "\n", "Run `make docs`."
