"""Large new inputs are hashed once, ahead of planning."""

import hashlib

from pipelines.engine import file_hashes, prefetch
from pipelines.engine.plan import plan_study


def test_planning_reuses_the_prefetched_hashes(lab, monkeypatch):
    lab.add_simulated_study("one")
    (lab.root / "studies/invalid.yaml").write_text("genotypes: [")
    monkeypatch.setattr(prefetch, "_MIN_PREFETCHED_BYTES", 1)
    monkeypatch.setattr(file_hashes, "_MIN_CACHED_AGE_NS", -(10**9))
    monkeypatch.setattr(file_hashes, "_READ_BYTES", 1000)
    preparations = []
    for _ in range(2):
        prefetch.prefetch_hashes(lab.workspace, ["invalid", "one"], lambda: preparations.append(1))
    assert len(preparations) == 1

    monkeypatch.delattr(file_hashes, "_compute_sha256")
    hashes = plan_study(lab.workspace, "one").steps["genotypes"].input_hashes
    assert hashes
    for label, content_hash in hashes.items():
        content = (lab.workspace.studies_directory / label).read_bytes()
        assert content_hash == hashlib.sha256(content).hexdigest()
