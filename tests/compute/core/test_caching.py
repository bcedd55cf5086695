"""The cached property without a lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

from compute.core.caching import unlocked_cached_property


def test_instances_compute_concurrently_and_once():
    barrier = threading.Barrier(2, timeout=30)

    class Model:
        @unlocked_cached_property
        def fit(self):
            return [barrier.wait()]

    models = [Model(), Model()]
    with ThreadPoolExecutor(2) as pool:
        fits = list(pool.map(lambda model: model.fit, models))
    assert sorted(fits) == [[0], [1]]
    assert all(model.fit is fit for model, fit in zip(models, fits, strict=True))
