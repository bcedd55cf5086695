"""Writing the demo workspace overwrites nothing."""

from pipelines import demo


def test_the_demo_does_not_write_into_a_real_workspace(published):
    assert "holds other files" in published.run_command("demo", "--no-serve", expect_success=False)


def test_the_demo_keeps_edits(tmp_path):
    demo.write_demo(tmp_path, ["sim_cross"])
    (tmp_path / "studies/sim_cross.yaml").write_text("title: Mine")
    demo.write_demo(tmp_path, ["sim_cross"])
    assert (tmp_path / "studies/sim_cross.yaml").read_text() == "title: Mine"
