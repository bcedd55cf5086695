"""The association scan: every trait against every variant, in one pass over the genotypes."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.core.chunks import Runner
from compute.device.selection import CPU, resolve_device
from compute.genotypes.blocks import split_by_chromosome
from compute.genotypes.source import GenotypeSource
from compute.gwas.chunks import AssociationTest, ChunkScanner, are_independent
from compute.gwas.codings import Coding, CodingScanner
from compute.gwas.traits import ScanModels, TraitScanModels
from compute.mixed.models import TraitModels

CHUNK_CALLS = 1 << 28
CHUNK_ROWS = 1 << 20
_MIN_CHUNK_VARIANTS = 256
_DEVICE_BYTES_PER_CALL = 32  # peak memory of an unpacked chunk


def scan(
    source: GenotypeSource,
    models: TraitModels,
    chroms: IntArray | None = None,
    *,
    min_maf: float = 0.01,
    runner: Runner | None = None,
) -> Iterator[pd.DataFrame]:
    """Test each variant for association with each trait that has a null model.

    Args:
        source: The genotypes.
        models: The traits' null models, from `fit_nulls`.
        chroms: Each variant's chromosome index, as given to the models' kinship. Mixed models
            require it.
        min_maf: A variant that is rarer among a trait's samples gets no row for that trait.
        runner: How to run the chunks. Its device computes the sums over samples.

    Yields:
        Frames in variant order, with the columns `variant` and `trait` (indices), `eaf`, `n`,
        `beta`, `se`, `neglog10p` and `reason`. A test that cannot be made has a `reason` and no
        estimates.

    Raises:
        ValueError: If a model is mixed and `chroms` is None.
    """
    if chroms is None:
        if not are_independent(models.fitted.values()):
            raise ValueError("A mixed model needs each variant's chromosome. Pass `chroms`.")
        chroms = np.zeros(source.blocks[-1].stop, int)
    scanner = ChunkScanner(source, chroms, min_maf, models.fitted, models.ancestry)
    yield from _run_scanner(scanner, range(len(chroms)), "scan", runner or Runner())


def scan_traits(
    source: GenotypeSource,
    models: TraitScanModels,
    chroms: IntArray,
    is_autosomal: BoolArray,
    *,
    min_maf: float = 0.01,
    stage: str = "scan",
    runner: Runner | None = None,
) -> Iterator[pd.DataFrame]:
    """Scan as `scan` does, with each trait's scale, residual corrections and sex covariates.

    Args:
        source: The genotypes.
        models: From `fit_scan_models`.
        chroms: Each variant's chromosome index, as given to the models' kinship.
        is_autosomal: Whether each variant is autosomal.
        min_maf: A variant that is rarer among a trait's samples gets no row for that trait.
        stage: The prefix of the checkpoint keys, which must be unique within an analysis.
        runner: How to run the chunks.

    Yields:
        The frames of `scan`. If any trait is ranked, they also have `raw_beta` and `raw_se`, its
        estimates on the original scale, which are NaN for other traits.
    """
    for variants, each in _iter_model_ranges(models, is_autosomal):
        scanner = ChunkScanner(
            source,
            chroms,
            min_maf,
            each.models.fitted,
            each.models.ancestry,
            each.raw_models.fitted,
            each.residual_cgfs,
            each.residual_variances,
        )
        yield from _run_scanner(scanner, variants, f"{stage}-{variants.start}", runner or Runner())


def scan_codings(
    source: GenotypeSource,
    models: TraitScanModels,
    chroms: IntArray,
    is_autosomal: BoolArray,
    codings: Sequence[Coding],
    *,
    min_maf: float = 0.01,
    runner: Runner | None = None,
) -> Iterator[pd.DataFrame]:
    """Test each variant under dominant, recessive or genotypic codings of its effect allele.

    Args:
        source: Diploid genotypes.
        models: From `fit_scan_models`.
        chroms: Each variant's chromosome index, as given to the models' kinship.
        is_autosomal: Whether each variant is autosomal.
        codings: At least one coding.
        min_maf: A variant that is rarer among a trait's samples gets no row for that trait.
        runner: How to run the chunks.

    Yields:
        Frames in variant order, with the columns `variant`, `trait`, `test`, `eaf`, `n`, `beta`,
        `se` and `neglog10p`. A genotypic test has no `beta` or `se`.
    """
    for variants, each in _iter_model_ranges(models, is_autosomal):
        scanner = CodingScanner(
            source,
            chroms,
            0,
            each.models.fitted,
            each.models.ancestry,
            residual_cgfs=each.residual_cgfs,
            residual_variances=each.residual_variances,
            codings=codings,
            min_allele_frequency=min_maf,
        )
        yield from _run_scanner(scanner, variants, f"codings-{variants.start}", runner or Runner())


def _iter_model_ranges(
    models: TraitScanModels, is_autosomal: BoolArray
) -> Iterator[tuple[range, ScanModels]]:
    """Yield each run of consecutive variants that share their null models, with those models."""
    uses_autosomal_models = is_autosomal | (models.sex_linked is None)
    for variants in split_by_chromosome(uses_autosomal_models.astype(int), len(is_autosomal)):
        yield variants, models.get_models(is_autosomal=uses_autosomal_models[variants.start])


def _run_scanner(
    scanner: ChunkScanner, variants: range, stage: str, runner: Runner
) -> Iterator[pd.DataFrame]:
    """Split `variants` into chunks, and run them on the device of `runner`."""
    if not scanner.models:
        return iter(())
    chunk_size = min(CHUNK_CALLS // scanner.source.n_samples, CHUNK_ROWS // len(scanner.all_models))
    chunks = [
        variants[chunk.start : chunk.stop]
        for chunk in split_by_chromosome(
            scanner.chroms[variants.start : variants.stop], max(chunk_size, _MIN_CHUNK_VARIANTS)
        )
    ]
    device_name = resolve_device(runner.device).name
    if device_name == CPU:
        return runner.map(stage, scanner, chunks)
    return _scan_on_device(scanner, chunks, stage, runner, device_name)


def _scan_on_device(
    scanner: ChunkScanner, chunks: list[range], stage: str, runner: Runner, device_name: str
) -> Iterator[pd.DataFrame]:
    """Run the chunks with the torch kernels, copying each test's design to the device once."""
    from compute.device.tensors import create_device_runner, get_torch_device
    from compute.gwas.torch_kernels import TorchKernels

    device = get_torch_device(device_name)
    kernels = TorchKernels(device)
    depends_on_chromosome = scanner.depends_on_chromosome
    build_lock = threading.Lock()

    @lru_cache(maxsize=2)  # concurrent chunks straddle the boundary between chromosomes
    def build_tests(chrom: int) -> list[AssociationTest]:
        return scanner.build_tests(chrom, kernels)

    def scan_chunk(variants: range) -> pd.DataFrame:
        with build_lock:
            tests = build_tests(int(scanner.chroms[variants.start]) if depends_on_chromosome else 0)
        return scanner.run_tests(tests, variants, kernels)

    chunk_bytes = _DEVICE_BYTES_PER_CALL * max(map(len, chunks)) * scanner.source.n_samples
    device_runner = create_device_runner(runner, device, runner.threads)
    return device_runner.map(stage, scan_chunk, chunks, chunk_bytes=chunk_bytes)
