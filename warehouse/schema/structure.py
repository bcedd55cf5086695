"""Population structure and relatedness."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import SAMPLE

_PC = "Number of the principal component, from 1."


class PrincipalComponents(ResultTable, table=True):
    """The leading principal components (PCs) of the genotypes that pass quality control."""

    __tablename__ = "principal_components"

    pc: int = key(_PC)
    eigenvalue: float = column(
        "Eigenvalue of the genetic relationship matrix (GRM), on plink2's scale."
    )
    explained: float = column("Proportion of the genotype variance that the component explains.")
    n_variants: int = column("Number of variants used.")


class PcDensities(ResultTable, table=True):
    """Sample counts on a grid over two consecutive principal components.

    A grid cell with fewer than 5 samples has no row.
    """

    __tablename__ = "pc_densities"

    pc: int = key("Component on the x axis. The next component is on the y axis.")
    x: float = key("Centre of the cell on the x axis.")
    y: float = key("Centre of the cell on the y axis.")
    width: float = column("Size of the cell along the x axis.")
    height: float = column("Size of the cell along the y axis.")
    n: int = column("Number of samples in the cell.")


class Relatedness(ResultTable, table=True):
    """One row per study in which kinship was estimated."""

    n_samples: int = column("Number of samples compared.")
    n_variants: int = column("Number of variants used.")
    baseline: float = column(
        "Kinship coefficient of a typical pair: 0, or about 0.25 among full siblings."
    )
    threshold: float = column(
        "Kinship coefficient above which a pair counts as related; 0.5 if no pair can."
    )
    n_duplicates: int = column("Number of pairs that are duplicates or monozygotic twins.")
    n_first_degree: int = column(
        "Number of first-degree pairs, such as parent and child or full siblings."
    )
    n_second_degree: int = column("Number of second-degree pairs, such as half siblings.")
    n_unrelated: int = column("Number of samples in a maximal set with no related pair.")


class Pcs(PrivateTable, table=True):
    """The principal components of each sample."""

    sample: str = key(SAMPLE)
    pc: int = key(_PC)
    value: float = column("The sample's entry in the eigenvector, which has unit length.")


class Relatives(PrivateTable, table=True):
    """One row per related pair of samples."""

    sample_a: str = key(SAMPLE)
    sample_b: str = key(SAMPLE)
    kinship: float = column(
        "Kinship coefficient: 0.5 for duplicates, and 0.25 for first-degree relatives."
    )
    degree: str = column("`duplicate`, `first degree` or `second degree`.")


class Unrelated(PrivateTable, table=True):
    """A maximal set of samples with no related pair."""

    sample: str = key(SAMPLE)
