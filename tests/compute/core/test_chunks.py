"""Tests of chunked execution and checkpoints."""

import pickle
import time

import pytest

from compute.core.chunks import Runner, ThreadExecutor, create_chunk_rng
from warehouse.storage.checkpoints import DirectoryCheckpointStore


def draw_after_delay(chunk):
    time.sleep(0.002 * (chunk % 3))  # so that chunks finish out of order
    return create_chunk_rng(1, "test", chunk).random()


def test_result_order_and_seeds_do_not_depend_on_thread_count():
    serial = list(Runner(ThreadExecutor(1)).map("draw", draw_after_delay, range(30)))
    parallel = list(Runner(ThreadExecutor(4)).map("draw", draw_after_delay, range(30)))
    assert serial == parallel
    assert len(set(serial)) == 30


def test_interrupted_run_resumes_and_recomputes_a_corrupt_checkpoint(tmp_path):
    runner = Runner(ThreadExecutor(1), DirectoryCheckpointStore(tmp_path))
    started_chunks = []

    def compute_square(chunk):
        started_chunks.append(chunk)
        if started_chunks == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return chunk**2

    with pytest.raises(KeyboardInterrupt):
        list(runner.map("square", compute_square, range(5)))
    checkpoint_path = tmp_path / "square-1"
    checkpoint_path.write_bytes(checkpoint_path.read_bytes()[:-1])

    unpickled_runner = pickle.loads(pickle.dumps(runner))
    assert list(unpickled_runner.map("square", compute_square, range(5))) == [0, 1, 4, 9, 16]
    assert started_chunks[4:] == [1, 3, 4]
