"""Chunks on Dask: equal results, and recovery from lost workers and schedulers."""

import os
import signal
import sys
import time
from functools import partial

import dask
import distributed  # noqa: F401 (it registers its defaults in dask.config)
import pytest

from compute.core.chunks import Runner
from pipelines.engine import cluster
from pipelines.engine.cluster import ClusterError, open_executor
from testing.dask_cluster import find_differing_tables, read_result_tables, start_dask_cluster
from testing.workspace import find_free_port
from warehouse.storage.checkpoints import DirectoryCheckpointStore


def test_results_are_identical_and_survive_losing_a_worker_and_the_scheduler(lab, tmp_path):
    def square_and_log(log_path, number):
        """Kill the worker the first time that it gets chunk 5."""
        time.sleep(0.05)
        with log_path.open("a") as log:
            print(number, os.getpid(), file=log)
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    lab.add_simulated_study("one", gwas={"solver": "iterative"}, pairwise={}, scores={"folds": 2})
    lab.refresh_without_dagster("one")
    local_tables, log_path = read_result_tables(lab), tmp_path / "log"
    work = partial(square_and_log, log_path)
    with start_dask_cluster(2) as (address, processes):
        lab.write_settings(compute={"dask": address})
        assert lab.refresh_without_dagster("one", force=True) == []
        assert find_differing_tables(local_tables, read_result_tables(lab)) == []
        assert len(local_tables["pairwise"])

        with open_executor(lab.workspace) as executor:
            runner = Runner(executor, DirectoryCheckpointStore(tmp_path / "chunks"))
            squares = runner.map("squares", work, range(60))
            assert [next(squares) for _ in range(20)] == [number**2 for number in range(20)]
            assert sum(process.poll() is not None for process in processes) == 1
            processes[0].kill()
            with pytest.raises(ClusterError, match="scheduler was lost"):
                list(squares)
    assert str(os.getpid()) not in log_path.read_text().split()[1::2]
    log_path.unlink()
    resumed = Runner(checkpoints=runner.checkpoints).map("squares", work, range(60))
    assert list(resumed) == [number**2 for number in range(60)]
    assert min(map(int, log_path.read_text().split()[::2])) >= 20


def test_an_absent_scheduler_fails_clearly_and_loses_nothing(published, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    published.write_settings(compute={"dask": f"tcp://127.0.0.1:{find_free_port()}"})
    assert "cannot be reached" in str(published.refresh_without_dagster("one", force=True)[0])
    assert published.query_rows("SELECT count(*) > 0 FROM associations") == [(True,)]


def test_a_batch_scheduler_gets_its_jobs_and_they_are_replaced_and_cancelled(
    lab, tmp_path, monkeypatch
):
    mock_commands = {  # they run and stop each job on this computer
        "sbatch": f'cp "$1" {tmp_path}/job; setsid bash {tmp_path}/job >/dev/null 2>&1 & echo $!',
        "scancel": f'touch {tmp_path}/cancelled; kill -- "-$1"',
    }
    for name, script in mock_commands.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    settings = {
        "kind": "slurm",
        "jobs": 1,
        "cores": 1,
        "memory": "2GB",
        "queue": "short",
        "interface": "lo",
    }
    lab.write_settings(compute={"cluster": settings, "wait_seconds": 120})
    lab.workspace.secure_private_directory()
    monkeypatch.setitem(dask.config.get("distributed.deploy"), "lost-worker-timeout", "0s")
    with open_executor(lab.workspace) as executor:
        (worker_pid,) = set(executor.map(lambda _: os.getpid(), range(3)))
        os.killpg(os.getpgid(worker_pid), signal.SIGKILL)  # as at the job's walltime
        (replacement_pid,) = set(executor.map(lambda _: os.getpid(), range(3)))
    assert len({worker_pid, replacement_pid, os.getpid()}) == 3
    assert (tmp_path / "cancelled").exists()
    job_script = (tmp_path / "job").read_text()
    for expected in ("#SBATCH -p short", "tls://127.0.0.1", sys.executable):
        assert expected in job_script


@pytest.mark.parametrize(("options", "disk_bytes"), [({}, 10**10), ({"disk": "2GB"}, 2 * 10**9)])
def test_an_htcondor_job_requests_disk(lab, monkeypatch, options, disk_bytes):
    for method in ("scale", "adapt"):  # no job is submitted
        monkeypatch.setattr(f"dask_jobqueue.HTCondorCluster.{method}", lambda *_, **__: None)
    settings = {"kind": "htcondor", "jobs": 1, "cores": 1, "memory": "2GB", "interface": "lo"}
    lab.write_settings(compute={"cluster": settings | options})
    lab.workspace.secure_private_directory()
    with open_executor(lab.workspace) as executor:
        assert f"MY.DaskWorkerDisk = {disk_bytes}" in executor._start_batch_cluster().job_script()
