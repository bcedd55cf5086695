"""Support code for the tests and the benchmarks. It is not shipped."""
