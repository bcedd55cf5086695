"""The installed package: what a wheel holds, and what the commands import."""

import subprocess
import sys

from testing.documentation import REPOSITORY_ROOT


def test_only_a_refresh_with_work_to_do_imports_dagster(published):
    script = (
        "import sys; from pipelines.cli import main\n"
        "for command in ('check', 'status', 'refresh'):\n"
        "    try: main(['-C', sys.argv[1], command])\n"
        "    except SystemExit as exit_request: assert not exit_request.code\n"
        "assert not {'dagster', 'torch', 'pymc'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, published.root]).returncode == 0


def test_a_wheel_holds_everything_and_runs_by_itself(lab, tmp_path):
    rows = "".join(f"s{index},{index}\n" for index in range(9))
    (lab.studies_directory / "s.csv").write_text(f"sample,y\n{rows}")
    lab.write_study("s", phenotypes="s.csv")
    site = tmp_path / "site"
    pip_install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps"]
    subprocess.run([*pip_install, "--target", site, REPOSITORY_ROOT], check=True)
    script = (
        f"import sys; sys.path.insert(0, {str(site)!r}); import interloci, pipelines.cli as cli\n"
        f"assert all(module.__file__.startswith({str(site)!r}) for module in (interloci, cli))\n"
        "cli.main(['-C', 'lab', 'refresh'])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    packages = [path.name for path in site.iterdir() if "." not in path.name]
    expected_files = {
        path.relative_to(REPOSITORY_ROOT)
        for package in packages
        for path in (REPOSITORY_ROOT / package).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert len(expected_files) > 300
    assert [path for path in expected_files if not (site / path).exists()] == []
    assert "testing" not in packages
    assert not (site / "pipelines/dagster.yaml").is_symlink()
    assert lab.query_rows("SELECT n FROM traits") == [(9,)]
