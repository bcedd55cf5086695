"""Timings and long simulations. `docs/benchmarks.md` has their commands and results."""
