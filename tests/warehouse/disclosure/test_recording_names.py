"""The recordings of an imaging experiment are published without their directories."""

from pipelines.readers.signals.cells import DesignFile, read_design
from warehouse.disclosure.paths import shorten_labels


def test_recordings_are_named_by_distinct_file_names(tmp_path):
    paths = ["jane_doe/a.tif", "/data/john_doe/a.tif", "jane_doe/frames/"]
    lines = [f"{path},line,control,1,1,1,0.5" for path in paths]
    header = "file,cell_line,condition,batch,flow_rate,outlet,pixel_size"
    (tmp_path / "design.csv").write_text("\n".join([header, *lines]))
    design = read_design(DesignFile(file="design.csv"), tmp_path)
    assert list(design["recording"]) == ["a.tif", "a.tif (2)", "frames"]


def test_a_numbered_repeat_does_not_replace_a_file_of_that_name():
    shortened = shorten_labels({"a/frames (2)": "1", "a/frames": "2", "b/frames": "3"})
    assert shortened == {"frames (2)": "1", "frames": "2", "frames (3)": "3"}
