"""Simulated gene sets, annotations and expression, for interpreting the cardiac cohort's loci."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray
from compute.core.chunks import create_chunk_rng
from pipelines.demo.annotations import make_intervals, write_peaks
from pipelines.demo.genomes import SEED

_TISSUES = ("Heart", "Muscle", "Artery", "Liver", "Lung", "Brain", "Skin", "Blood")
_SAMPLES_PER_CONDITION = 80
_N_MODULES = 5  # the genes of the last one are not co-expressed
_N_RANDOM_SETS = 15


def write_interpret_inputs(
    data_directory: Path, genes: pd.DataFrame, causal_variants: pd.DataFrame
) -> dict[str, object]:
    """Write the files of the `interpret:` section, and return that section.

    Each causal variant lies in a heart enhancer, and has a chromatin loop to a nearby gene.

    Args:
        data_directory: The workspace's `data` directory.
        genes: Has `gene`, `chrom` and `start`. The causal genes' names start with SIMHEART.
        causal_variants: Has `chrom` and `pos`, with one row per causal gene.
    """
    writer = _ResourceWriter(data_directory, genes, create_chunk_rng(SEED, "biology"))
    tissues_path = writer.write_tissue_expression()
    return {
        "gene_sets": writer.write_gene_sets(
            "cardiac_pathways.gmt", "Simulated sarcomere", "Simulated pathway "
        ),
        "regulators": [
            writer.write_gene_sets(f"cardiac_{assay}.gmt", "SIMTF0", "SIMTF")
            for assay in ("binding", "knockouts")
        ],
        "annotations": [
            writer.write_enhancers("heart_enhancers.bed", causal_variants),
            writer.write_enhancers("liver_enhancers.bed"),
        ],
        "loops": writer.write_loops(causal_variants),
        "tissues": tissues_path,
        "coexpression": {
            "expression": [
                writer.write_condition_expression("healthy", causal_gene_modules=[0, 1, 2, 3]),
                writer.write_condition_expression("failing", causal_gene_modules=[0, 0, 2, 3]),
            ],
            "min_module_size": 10,
            "power": 6,
        },
    }


@dataclass(frozen=True)
class _ResourceWriter:
    """Each `write_` method writes one input file, and returns its entry in the study file."""

    data_directory: Path
    genes: pd.DataFrame
    rng: np.random.Generator

    @property
    def gene_names(self) -> np.ndarray:
        return self.genes["gene"].to_numpy(object)

    @property
    def is_causal(self) -> BoolArray:
        return self.genes["gene"].str.startswith("SIMHEART").to_numpy()

    def write_tissue_expression(self) -> str:
        """Write expression by tissue. The causal genes are high in heart and muscle."""
        values = self.rng.lognormal(1, 0.8, (len(self.genes), len(_TISSUES)))
        expression = pd.DataFrame(values, self.gene_names, _TISSUES)
        expression.loc[self.is_causal, ["Heart", "Muscle"]] *= [30, 8]
        return self._write_table("cardiac_tissues.tsv", expression.reset_index(names="gene"))

    def write_gene_sets(self, file_name: str, causal_set_name: str, random_set_prefix: str) -> str:
        """Write a GMT file with random sets of four genes, and the set of the causal genes."""
        gene_sets = {
            f"{random_set_prefix}{number}": self.rng.choice(self.gene_names, 4, replace=False)
            for number in range(1, _N_RANDOM_SETS + 1)
        }
        gene_sets[causal_set_name] = self.gene_names[self.is_causal]
        lines = ["\t".join([name, "simulated", *members]) for name, members in gene_sets.items()]
        (self.data_directory / file_name).write_text("\n".join(lines) + "\n")
        return f"../data/{file_name}"

    def write_enhancers(self, file_name: str, *extra_sites: pd.DataFrame) -> str:
        """Write a BED file with peaks in 40 random genes and at `extra_sites`."""
        random_genes = self.genes.sample(40, random_state=self.rng)
        random_sites = random_genes.assign(pos=random_genes["start"] + 30_000)
        sites = pd.concat([random_sites, *extra_sites])
        write_peaks(self.data_directory / file_name, sites, flank=400)
        return f"../data/{file_name}"

    def write_loops(self, causal_variants: pd.DataFrame) -> str:
        """Write a BEDPE file that joins each causal variant to the second gene after its gene."""
        target_genes = self.genes.iloc[np.flatnonzero(self.is_causal) + 2]
        anchors = [
            make_intervals(causal_variants, 2000),
            make_intervals(target_genes, 2000, column="start"),
        ]
        return self._write_table("cardiac_loops.bedpe", pd.concat(anchors, axis=1), header=False)

    def write_condition_expression(
        self, condition: str, *, causal_gene_modules: list[int]
    ) -> dict[str, str]:
        """Write expression by sample, with one latent factor per co-expression module."""
        n_genes = len(self.genes)
        modules = np.arange(n_genes) % _N_MODULES
        modules[self.is_causal] = causal_gene_modules
        loadings = np.where(modules < _N_MODULES - 1, np.linspace(0.3, 1.8, n_genes), 0)
        loadings[self.is_causal] = 2
        factors = self.rng.normal(size=(_N_MODULES, _SAMPLES_PER_CONDITION))
        signal = loadings[:, None] * factors[modules]
        expression = pd.DataFrame(signal + self.rng.normal(size=signal.shape), self.gene_names)
        table = expression.add_prefix(condition).reset_index(names="gene")
        return {"file": self._write_table(f"cardiac_{condition}.tsv", table), "name": condition}

    def _write_table(self, file_name: str, table: pd.DataFrame, *, header: bool = True) -> str:
        table.round(3).to_csv(self.data_directory / file_name, sep="\t", index=False, header=header)
        return f"../data/{file_name}"
