"""Recover one simulated person's genotypes and trait value from published tables alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.simulation.genotypes import simulate_chromosome
from compute.stats.pvalues import neglog10p_to_z
from pipelines.demo.plink_writer import write_bed

TARGET_VALUE = 2.0  # the person's trait value, in SDs above the mean
SINGLETON_COUNT = 10


@dataclass(frozen=True)
class Target:
    """The truth about the first sample of a simulated study.

    Attributes:
        dosages: By variant ID, the person's genotypes at the common variants.
        frequencies: Those variants' frequencies in the population, which an attacker may know.
    """

    dosages: pd.Series
    frequencies: pd.Series

    def score_signal(self, signal):
        """Return the proportion of genotypes that the best rule on `signal` recovers.

        The rule is fitted to the truth, which favours the attacker: within each class of allele
        frequency, it predicts the commonest genotype of each quantile bin of the signal. It is
        scored on the half of the variants that it was not fitted to.

        Args:
            signal: By variant ID, any number computed from the published tables. A constant gives
                the accuracy of guessing from allele frequencies.
        """
        values = signal.reindex(self.dosages.index).fillna(0).round(12)
        frame = pd.DataFrame({"dosage": self.dosages, "stratum": self.frequencies // 0.1})
        ranks = values.groupby(frame["stratum"]).rank(pct=True)
        frame["bin"] = np.ceil(ranks * np.sqrt(len(values)) / 3)
        training, held_out = frame.iloc[::2], frame.iloc[1::2]
        rule = training.groupby(["stratum", "bin"])["dosage"].agg(lambda group: group.mode()[0])
        predicted = held_out.join(rule.rename("predicted"), on=["stratum", "bin"])["predicted"]
        return float((predicted == held_out["dosage"]).mean())

    @property
    def guessing_accuracy(self):
        """The proportion of genotypes that allele frequencies alone recover."""
        return self.score_signal(0 * self.frequencies)


def add_target_study(lab, key, sample_count, variant_count, *, seed=0, **sections):
    """Write a study of simulated people, in which every route leads to the first person.

    Its traits are `full`; `repeat`, the same values without the first person; `other`, an
    independent trait without that person; and `slipped`, in which the person's value has a slipped
    decimal point. The variants `single0`, `single1`... each have one carrier. The file `KEY.keep`
    lists everyone but the first person.

    Args:
        lab: The workspace's driver.
        key: The study's key.
        sample_count: The number of people.
        variant_count: The number of common variants.
        seed: Seeds the genotypes and traits.
        **sections: Keys of the study file to add or replace.
    """
    rng, directory = np.random.default_rng(seed), lab.studies_directory
    common = simulate_chromosome(rng, variant_count, sample_count, correlation=0, maf=(0.1, 0.5))
    dosages = np.vstack([common, np.eye(SINGLETON_COUNT, sample_count, dtype=np.float32)])
    names = [f"v{index}" for index in range(variant_count)]
    markers = names + [f"single{index}" for index in range(SINGLETON_COUNT)]
    indices = np.arange(len(markers))
    columns = {
        "marker": markers,
        "chrom": 1 + 4 * indices // len(markers),
        "pos": 1009 * indices + 1,
    }
    variants = pd.DataFrame(columns).assign(effect_allele="A", other_allele="G")
    sample_ids = pd.Index([f"person{index}" for index in range(sample_count)], name="sample")
    write_bed(directory / key, variants, sample_ids, [dosages])

    full, other, slipped = rng.normal(size=(3, sample_count))
    full[0], slipped[0] = TARGET_VALUE, 10 * (10 + slipped[0]) - 10
    is_target = np.arange(sample_count) == 0
    traits = {
        "full": full,
        "repeat": np.where(is_target, np.nan, full),
        "other": np.where(is_target, np.nan, other),
        "slipped": slipped,
    }
    (10 + pd.DataFrame(traits, sample_ids)).to_csv(directory / f"{key}.csv")
    (directory / f"{key}.keep").write_text("\n".join(sample_ids[1:]) + "\n")
    defaults = {
        "genotypes": f"{key}.bed",
        "phenotypes": f"{key}.csv",
        "gwas": {"model": "linear", "pcs": 0, "min_maf": 0},
        "disclosure_control": True,
    }
    lab.write_study(key, **defaults | sections)
    return Target(pd.Series(common[:, 0], names), pd.Series(common.mean(axis=1) / 2, names))


def compute_signals(associations):
    """Return, by route, each variant's best guess at the first person's genotype.

    Args:
        associations: The rows of `associations` for a study from `add_target_study`.
    """
    rows = associations.set_index(["trait", "variant"]).sort_index()
    full, repeat, other, slipped = (
        rows.loc[name] for name in ("full", "repeat", "other", "slipped")
    )

    def estimate_dosage_ss(scan):
        """Invert the least-squares SE, up to the trait's sum of squares."""
        sums = 1 / ((scan["n"] - 2) * scan["se"] ** 2 + scan["beta"] ** 2)
        return sums / np.exp(np.log(sums).mean())

    own_units = slipped["beta"]
    if "raw_beta" in slipped:
        own_units = slipped["raw_beta"].fillna(own_units)
    return {
        "eaf": full["n"] * full["eaf"] - other["n"] * other["eaf"],
        "se": np.log(estimate_dosage_ss(full) / estimate_dosage_ss(other)),
        "beta": (full["beta"] - repeat["beta"]) / full["se"],
        "neglog10p": _convert_to_z(full) - _convert_to_z(repeat),
        "outlier": own_units * slipped["eaf"] * (1 - slipped["eaf"]),
    }


def _convert_to_z(scan):
    return np.sign(scan["beta"]) * neglog10p_to_z(scan["neglog10p"].astype(float))


def estimate_target_value(traits):
    """Return the first person's value of `full`, less 10, from the rows of the table `traits`."""
    sums = (traits["n"] * traits["mean"]).set_axis(traits["trait"])
    return sums["full"] - sums["repeat"] - 10
