"""Time study sections with their defaults through the command, at two numbers of samples."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pgenlib
import yaml

from benchmarks.datasets import BINARY_TRAIT, ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, Timing
from benchmarks.reporting import print_header, print_row

SAMPLE_COUNTS, VARIANT_COUNT = (3000, 30_000), 30_000
_PLANTED_VARIANTS = (2010, 20_010)
_LISTED_STRIDE, _CLAIM_COUNT, _MARGINAL_COUNT, _ENVIRONMENT_COUNT = 10, 100, 5, 4
_TRAIT = {"traits": ["y0"]}
_PAIR_SCAN = _TRAIT | {"variants": "listed.txt"}
# Each change stays in the study, so later ones can use its results.
_STUDY_CHANGES: dict[str, dict[str, Any]] = {
    "`coordinated:`, with PCA and relatedness": {"coordinated": _TRAIT},
    "`gwas:`": {"gwas": _TRAIT},
    "One more trait, binary": {"gwas": {"traits": ["y0", BINARY_TRAIT]}},
    "`joint:`, both traits": {"joint": {}},
    "`finemap:`": {"finemap": _TRAIT},
    "`gxe:`": {"gxe": _TRAIT | {"exposures": ["c0"]}},
    "`vqtl:`": {"vqtl": _TRAIT},
    "`prediction:`": {"prediction": _TRAIT},
    "`scores:`": {"scores": _TRAIT},
    "`ldsc:`, both traits": {"ldsc": {}},
    "`pairwise:` of 3,000 variants, with verdicts": {"pairwise": _PAIR_SCAN},
    "The same with `marginal`, of 5 variants": {
        "pairwise": _PAIR_SCAN | {"marginal": "marginal.txt"}
    },
    "`hypotheses:` of 100 pairs, with verdicts": {"hypotheses": [{"file": "claims.tsv"}]},
}
_COMMANDS = {
    "`check`": ["check"],
    "`refresh` with nothing changed": ["refresh"],
    "`report`": ["report", "{root}/report.html"],
    "`plot manhattan`": ["plot", "manhattan", "s", "y0", "{root}/figure.pdf"],
    "`export`": ["export", "{root}/export.duckdb"],
}


def write_study_inputs(prefix: Path, directory: Path) -> dict[str, Any]:
    """Write traits with a planted interaction and the sections' lists, and return the input keys.

    Args:
        prefix: The result of `ensure_cohort`.
        directory: The directory of the study files.
    """
    rng = np.random.default_rng(0)
    traits = pd.read_csv(prefix.with_suffix(".traits"), sep="\t")
    dosages = np.empty((2, len(traits)), np.int8)
    with pgenlib.PgenReader(bytes(prefix.with_suffix(".bed")), len(traits)) as reader:
        reader.read_list(np.array(_PLANTED_VARIANTS, np.uint32), dosages)
    product = np.prod([(row - row[row >= 0].mean()) * (row >= 0) for row in dosages], axis=0)
    traits["y0"] += 12 * product / np.linalg.norm(product)
    traits["group"] = rng.integers(2, size=len(traits))
    traits.to_csv(directory / "traits.tsv", sep="\t", index=False)

    records = traits[["IID", "y0"]].merge(
        pd.Series(range(_ENVIRONMENT_COUNT), name="site"), "cross"
    )
    records["y0"] += records["site"] + rng.normal(size=len(records))
    records.to_csv(directory / "records.tsv", sep="\t", index=False)
    for parity in range(2):
        traits["IID"][parity::2].to_csv(directory / f"half{parity}.txt", index=False, header=False)

    listed = pd.Series([f"rs{index}" for index in range(0, VARIANT_COUNT, _LISTED_STRIDE)])
    listed.to_csv(directory / "listed.txt", index=False, header=False)
    listed[:_MARGINAL_COUNT].to_csv(directory / "marginal.txt", index=False, header=False)
    claims = rng.choice(listed, (_CLAIM_COUNT, 2), replace=False)
    pd.DataFrame(claims, columns=["variant_a", "variant_b"]).assign(trait="y0").to_csv(
        directory / "claims.tsv", sep="\t", index=False
    )
    return get_cohort_inputs(prefix) | {"phenotypes": "traits.tsv"}


def iter_timings(sample_count: int) -> Iterator[tuple[str, Timing]]:
    """Yield the name and timing of each job in a simulated cohort of `sample_count` samples."""
    prefix = ensure_cohort(sample_count, VARIANT_COUNT, missing_rate=0.01)
    workspace = BenchmarkWorkspace()
    inputs = write_study_inputs(prefix, workspace.root / "studies")
    for job, changes in {"Store and QC": inputs, **_STUDY_CHANGES}.items():
        workspace.edit_study(**changes)
        yield job, workspace.time_command("refresh")
    for job, arguments in _COMMANDS.items():
        yield job, workspace.time_command(*(each.format(root=workspace.root) for each in arguments))

    study = inputs | {"build": "simulated", "gwas": _TRAIT}
    halves = study | {"finemap": {}, "ldsc": {}, "pairwise": _PAIR_SCAN}
    new_studies = {
        "A new study with `gwas.strata`": [study | {"gwas": _TRAIT | {"strata": "group"}}],
        "A new study of 4 records a sample, with `gwas:` and `gxe:`": [
            study | {"phenotypes": "records.tsv", "gxe": {}}
        ],
        "Two new studies of half the samples, and their comparison": [
            halves | {"samples": f"half{parity}.txt"} for parity in range(2)
        ],
    }
    for job, studies in new_studies.items():
        workspace = BenchmarkWorkspace(**studies[0])
        write_study_inputs(prefix, workspace.root / "studies")
        for index, other_study in enumerate(studies[1:]):
            (workspace.root / f"studies/s{index}.yaml").write_text(yaml.safe_dump(other_study))
        yield job, workspace.time_command("refresh")


def main() -> None:
    """Print one row per job."""
    list(iter_timings(500))  # compiles most kernels
    columns = [dict(iter_timings(sample_count)) for sample_count in SAMPLE_COUNTS]
    print_header("Job", *(f"{count:,} x {VARIANT_COUNT:,}" for count in SAMPLE_COUNTS))
    for job in columns[0]:
        print_row(
            job, *(f"{each[job].seconds:.1f} s, {each[job].peak_gb:.2f} GB" for each in columns)
        )


if __name__ == "__main__":
    main()
