"""The toy method's table."""

from warehouse.schema.base import ResultTable, column, key


class ToyPairs(ResultTable, table=True):
    """One row per trait: its pair of variants."""

    __tablename__ = "toy_pairs"

    trait: str = key("Trait name.")
    score: float = column("The weaker variant's absolute correlation with the trait.")
