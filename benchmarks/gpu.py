"""Time the pair scan and the GWAS on a GPU, and compare their results with the CPU's.

Run `python -m benchmarks.gpu [pairs] [gwas] [agreement] [networks]` on a machine with a CUDA GPU.
The sizes assume 80 GB of GPU memory and 128 GB of host memory. Genotypes are simulated and held in
memory, so reading them and storing the results are not timed.
"""

import math
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from compute import gwas
from compute.calls import DOSAGE_SCALE, MISSING_CALL, MISSING_DOSAGE, Calls
from compute.core.arrays import FloatArray
from compute.core.chunks import Runner
from compute.device.selection import CPU, CUDA, resolve_device
from compute.genotypes.blocks import InMemoryGenotypes
from compute.gwas.torch_kernels import TorchKernels
from compute.kinship.matrix import Kinship
from compute.lv_mass import network as lv_mass_network
from compute.lv_mass.masks import LabelledScan
from compute.lv_mass.simulate import simulate_heart
from compute.mixed.models import TraitModels, fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.neural.training import NetworkWeights
from compute.pairwise import scan as pair_scan
from compute.pairwise.candidates import PairTest
from compute.regle import network as regle_network

N_COVARIATES = 12
N_CHROMOSOMES = 4
LD_BLOCK_VARIANTS = 16
KINSHIP_VARIANTS = 8192


@dataclass(frozen=True)
class Scenario:
    """A simulated cohort and the model to fit to it."""

    name: str
    n_variants: int
    n_samples: int = 20_000
    n_traits: int = 1
    min_maf: float = 0.05
    missing_rate: float = 0.0
    fst: float = 0.0  # between two populations of equal size
    has_dosages: bool = False
    is_binary: bool = False
    is_mixed: bool = False
    tests: tuple[PairTest, ...] = ("additive", "genotypic")


PAIR_SCENARIOS = [
    Scenario("hard calls, additive test", 500_000, tests=("additive",)),
    Scenario("hard calls", 500_000),
    Scenario("1% missing", 130_000, missing_rate=0.01),
    Scenario("dosages", 60_000, has_dosages=True),
    Scenario("binary", 130_000, is_binary=True),
    Scenario("mixed", 130_000, is_mixed=True),
    Scenario("two populations, MAF from 0.01", 130_000, min_maf=0.01, fst=0.1),
]
GWAS_SCENARIOS = [
    Scenario("hard calls", 100_000, n_traits=2000),
    Scenario("1% missing", 100_000, n_traits=2000, missing_rate=0.01),
    Scenario("dosages", 100_000, n_traits=2000, has_dosages=True),
    Scenario("hard calls", 200_000, n_samples=400_000, n_traits=2000),
    Scenario("binary", 100_000, n_traits=20, is_binary=True),
    Scenario("mixed", 100_000, n_traits=8, is_mixed=True),
]


def simulate_genotypes(scenario: Scenario) -> InMemoryGenotypes:
    """Simulate genotypes on the GPU, in blocks of LD with uniformly distributed frequencies.

    Args:
        scenario: The cohort's size and properties.
    """
    torch.manual_seed(0)
    n_samples = scenario.n_samples
    row_bytes = 2 * n_samples if scenario.has_dosages else n_samples // 4
    packed = np.empty((scenario.n_variants, row_bytes), np.uint8)
    n_blocks = max((1 << 27) // (n_samples * LD_BLOCK_VARIANTS), 1)
    batch_size = n_blocks * LD_BLOCK_VARIANTS
    with torch.device(CUDA):
        population = torch.arange(n_samples) % 2 * 2 - 1
        for start in range(0, scenario.n_variants, batch_size):
            maf = torch.empty(batch_size, 1).uniform_(scenario.min_maf, 0.5)
            drift = torch.randn(batch_size, 1) * (scenario.fst * maf * (1 - maf)).sqrt()
            threshold = torch.special.ndtri((maf + drift * population).clamp_(0.001, 0.999))
            dosages = torch.zeros(batch_size, n_samples)
            for _haplotype in range(2):
                liability = torch.randn(n_blocks, LD_BLOCK_VARIANTS, n_samples).mul_(0.2**0.5)
                liability += torch.randn(n_blocks, 1, n_samples) * 0.8**0.5
                dosages += liability.flatten(0, 1) < threshold
            is_missing = torch.rand_like(dosages) < scenario.missing_rate
            rows = _pack_dosages(dosages, is_missing, scenario.has_dosages)
            destination = torch.from_numpy(packed[start : start + batch_size])
            destination.copy_(rows[: len(destination)])
    torch.cuda.empty_cache()
    return InMemoryGenotypes(Calls(packed, n_samples))


def _pack_dosages(dosages: torch.Tensor, is_missing: torch.Tensor, is_noisy: bool) -> torch.Tensor:
    """Encode dosages as `Calls` does, after adding imputation noise if `is_noisy`."""
    if is_noisy:
        noisy = 0.9 * dosages + 0.2 * torch.rand_like(dosages)
        codes = (noisy * DOSAGE_SCALE).int().masked_fill_(is_missing, MISSING_DOSAGE)
        return torch.stack([codes >> 8, codes & 255], dim=2).flatten(1).byte()
    codes = dosages.byte().masked_fill_(is_missing, MISSING_CALL)
    return codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6


def simulate_traits(scenario: Scenario, source: InMemoryGenotypes) -> tuple[FloatArray, FloatArray]:
    """Return traits and covariates. The first trait has 3 interactions and 20 main effects.

    Args:
        scenario: The number and kind of traits.
        source: The cohort's genotypes.
    """
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(scenario.n_samples, N_COVARIATES))
    traits = torch.randn(scenario.n_traits, scenario.n_samples, device=CUDA).double().cpu().numpy()
    causal = source.calls[rng.choice(scenario.n_variants, 20, replace=False)].to_dosages()
    causal = np.nan_to_num((causal.T - np.nanmean(causal, axis=1)) / np.nanstd(causal, axis=1)).T
    interactions = np.array([0.06, 0.08, 0.1]) @ (causal[:3] * causal[3:6])
    traits[0] += interactions + 0.05 * causal.sum(axis=0) + 0.3 * covariates[:, 0]
    if scenario.is_binary:
        traits = (traits > 0.8).astype(float)
    return traits.T, covariates


def build_kinship(scenario: Scenario, source: InMemoryGenotypes) -> Kinship | None:
    """Return the kinship of a mixed scenario, or None.

    Args:
        scenario: The model.
        source: The cohort's genotypes.
    """
    if not scenario.is_mixed:
        return None
    variants = np.arange(0, scenario.n_variants, max(scenario.n_variants // KINSHIP_VARIANTS, 1))
    return Kinship.of(source, variants, assign_chromosomes(scenario))


def assign_chromosomes(scenario: Scenario) -> np.ndarray:
    """Return each variant's chromosome index.

    Args:
        scenario: The number of variants.
    """
    return np.arange(scenario.n_variants) * N_CHROMOSOMES // scenario.n_variants


@contextmanager
def record_seconds(module: Any, function_name: str) -> Iterator[list[float]]:
    """Collect the duration of each call of a module's function.

    Args:
        module: The module in which the function is looked up.
        function_name: The function's name there.
    """
    function, durations = getattr(module, function_name), []

    def call_timed(*args: Any) -> Any:
        start = time.perf_counter()
        result = function(*args)
        durations.append(time.perf_counter() - start)
        return result

    with mock.patch.object(module, function_name, call_timed):
        yield durations


def time_pair_scan(scenario: Scenario, devices: tuple[str, ...] = (CUDA,)) -> list[Any]:
    """Print the rate of `scan_pairs` and of its screen, and return each device's scan.

    Args:
        scenario: The cohort and model.
        devices: The devices to time.
    """
    source = simulate_genotypes(scenario)
    traits, covariates = simulate_traits(scenario, source)
    models = fit_nulls(traits, covariates, binary=[0] if scenario.is_binary else [])
    model = WholeGenomeNullFitter(build_kinship(scenario, source), 1, Runner()).fit(
        models.fitted[0].outcome
    )
    scans = []
    for device in devices:
        start = time.perf_counter()
        with record_seconds(pair_scan, "screen_pairs") as screen_seconds:
            scan = pair_scan.scan_pairs(
                source,
                model,
                np.arange(scenario.n_variants),
                tests=scenario.tests,
                min_reported_pairs=100,
                runner=Runner(device=device),
            )
        seconds = time.perf_counter() - start
        work = math.comb(scenario.n_variants, 2) * scenario.n_samples
        screen_report = ""
        if device != CPU:  # the CPU can prescreen instead
            screen_report = f"screen {screen_seconds[0]:.1f} s, {work / screen_seconds[0]:.2e}; "
        print(
            f"pairs, {scenario.name}, {scenario.n_variants:,} x {scenario.n_samples:,}, {device}: "
            f"scan {seconds:.1f} s, {work / seconds:.2e} pair-samples/s; "
            f"{screen_report}{scan.pairs['significant'].sum()} significant"
        )
        scans.append(scan)
    return scans


def fit_gwas_models(scenario: Scenario, source: InMemoryGenotypes) -> TraitModels:
    """Fit the null models, with groups of traits in parallel to shorten the untimed setup.

    Args:
        scenario: The traits and model.
        source: The cohort's genotypes.
    """
    traits, covariates = simulate_traits(scenario, source)
    if scenario.is_binary or scenario.is_mixed:
        binary = range(scenario.n_traits) if scenario.is_binary else ()
        return fit_nulls(traits, covariates, binary=binary, kinship=build_kinship(scenario, source))
    groups = np.array_split(traits, min(Runner().threads, scenario.n_traits), axis=1)
    with threadpool_limits(1), ThreadPoolExecutor(len(groups)) as pool:
        group_models = list(pool.map(lambda group: fit_nulls(group, covariates), groups))
    fitted = [model for models in group_models for model in models.fitted.values()]
    return TraitModels(dict(enumerate(fitted)))


def time_gwas(scenario: Scenario) -> None:
    """Print the rate of `gwas.scan` on the GPU, on the CPU for fewer variants, and of the kernel.

    Args:
        scenario: The cohort and model.
    """
    source = simulate_genotypes(scenario)
    models, chroms = fit_gwas_models(scenario, source), assign_chromosomes(scenario)
    label = (
        f"gwas, {scenario.name}, {scenario.n_variants:,} x {scenario.n_samples:,} "
        f"x {scenario.n_traits:,} traits"
    )
    variant_counts = {CUDA: scenario.n_variants}
    if scenario.n_samples <= 20_000:  # each CPU thread holds a copy of the design
        variant_counts[CPU] = scenario.n_variants if scenario.n_traits < 100 else 8384
    for device, n_variants in variant_counts.items():
        subset, runner = InMemoryGenotypes(source.calls[:n_variants]), Runner(device=device)
        start, first_frame_seconds = time.perf_counter(), 0.0
        for _frame in gwas.scan(subset, models, chroms[:n_variants], runner=runner):
            first_frame_seconds = first_frame_seconds or time.perf_counter() - start
        seconds = time.perf_counter() - start
        rate = n_variants * scenario.n_samples * scenario.n_traits / seconds
        print(
            f"{label}, {device}: {seconds:.1f} s (first rows at {first_frame_seconds:.1f} s), "
            f"{rate:.2e} genotype-traits/s"
        )
    if not (scenario.is_binary or scenario.is_mixed):
        print(f"{label}, kernel: {measure_kernel_rate(scenario, source):.2e} genotype-traits/s")


def measure_kernel_rate(scenario: Scenario, source: InMemoryGenotypes) -> float:
    """Return the genotype-traits per second of the least-squares sums, with both transfers.

    Args:
        scenario: The number of traits.
        source: The cohort's genotypes.
    """
    rank, chunk_size, repeats = N_COVARIATES + 1, 512, 20
    shape = scenario.n_samples + 1, rank + scenario.n_traits + 2
    design = torch.randn(shape, dtype=torch.float64, device=CUDA) / scenario.n_samples**0.5
    kernels, is_included = TorchKernels(torch.device(CUDA)), np.ones(scenario.n_samples, bool)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for offset in range(0, repeats * chunk_size, chunk_size):
        (block,) = kernels.load_blocks([source.calls[offset : offset + chunk_size]])
        block.compute_regression_sums(design, is_included, rank)
    seconds = time.perf_counter() - start
    return repeats * chunk_size * scenario.n_samples * scenario.n_traits / seconds


def compare_devices() -> None:
    """Print how the GPU's results differ from the CPU's, on a small version of each scenario."""
    for scenario in PAIR_SCENARIOS:
        actual, expected = time_pair_scan(replace(scenario, n_variants=6000), (CUDA, CPU))
        pairs = actual.pairs.merge(expected.pairs, "outer", ["a", "b"], suffixes=("", "_cpu"))
        same_pairs = pairs["significant"].eq(True).equals(pairs["significant_cpu"].eq(True))
        same_count = actual.tested_pair_count == expected.tested_pair_count
        difference = (pairs["neglog10p"] - pairs["neglog10p_cpu"]).abs().max()
        print(
            f"  same significant pairs: {same_pairs}; same tested count: {same_count}; "
            f"largest difference in -log10 p: {difference:.1e}"
        )
    for scenario in GWAS_SCENARIOS:
        small = replace(scenario, n_variants=4000, n_samples=8000, n_traits=4)
        source = simulate_genotypes(small)
        models, chroms = fit_gwas_models(small, source), assign_chromosomes(small)
        gpu_rows, cpu_rows = (
            pd.concat(gwas.scan(source, models, chroms, runner=Runner(device=device)))
            for device in (CUDA, CPU)
        )
        exact_columns = ["variant", "trait", "n", "reason"]
        same_rows = gpu_rows[exact_columns].equals(cpu_rows[exact_columns])
        difference = np.nanmax(np.abs(gpu_rows["neglog10p"].to_numpy() - cpu_rows["neglog10p"]))
        print(
            f"gwas, {scenario.name}: same rows: {same_rows}; "
            f"largest difference in -log10 p: {difference:.1e}"
        )


def time_pair_scans() -> None:
    """Time every pair scenario, after a small scan that loads the GPU's libraries."""
    time_pair_scan(Scenario("warm-up", 2000))
    for scenario in PAIR_SCENARIOS:
        time_pair_scan(scenario)


def time_gwas_scans() -> None:
    """Time every GWAS scenario."""
    for scenario in GWAS_SCENARIOS:
        time_gwas(scenario)


def train_networks() -> None:
    """Train each network twice with one seed on the GPU, and once on the CPU, and compare them."""
    rng = np.random.default_rng(0)
    scans = [LabelledScan(*simulate_heart(rng)) for _ in range(24)]
    phases = np.linspace(0, 6, 200) * rng.uniform(0.7, 1.3, (2000, 1)) + rng.normal(size=(2000, 1))
    curves = (np.sin(phases) + rng.normal(0, 0.05, phases.shape))[:, None].astype(np.float32)
    features, rows = np.zeros((2000, 0)), np.arange(2000)

    def train_segmenter(runner: Runner) -> tuple[NetworkWeights, float]:
        weights = lv_mass_network.train_segmenter(scans[:16], width=16, steps=200, runner=runner)
        return weights, lv_mass_network.TrainedSegmenter(weights).evaluate_scans(scans[16:])[
            "myocardium_dice"
        ]

    def train_autoencoder(runner: Runner) -> tuple[NetworkWeights, float]:
        weights = regle_network.train_autoencoder(
            curves,
            features,
            rows[:1600],
            rows[1600:],
            latent=2,
            steps=500,
            stage="regle",
            seed=1,
            runner=runner,
        )
        network = regle_network.TrainedAutoencoder.from_weights(weights, 1, 200, 2, 0)
        decoded = network.decode(network.encode(curves, features)[0], features)
        return weights, float(np.mean((decoded - curves) ** 2))

    for label, train in [
        ("LV mass, Dice of the myocardium", train_segmenter),
        ("REGLE, mean squared error", train_autoencoder),
    ]:
        for device in (CPU, CUDA, CUDA):
            start = time.perf_counter()
            weights, quality = train(Runner(device=device))
            digest = zlib.crc32(b"".join(values.tobytes() for values in weights.values()))
            seconds = time.perf_counter() - start
            print(f"{label}, {device}: {quality:.4f}, {seconds:.1f} s, weights CRC {digest:08x}")


BENCHMARKS: dict[str, Callable[[], None]] = {
    "agreement": compare_devices,
    "pairs": time_pair_scans,
    "gwas": time_gwas_scans,
    "networks": train_networks,
}


def main() -> None:
    """Run the benchmarks named on the command line, or all of them."""
    choice = resolve_device(CUDA)
    if choice.name != CUDA:
        sys.exit(choice.note)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {Runner().threads} cores")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
