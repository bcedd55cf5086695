"""The metadata of REGLE's first step, which its later steps and other studies read."""

from dataclasses import dataclass

from pipelines.analyses.regle.settings import FEATURES
from pipelines.framework.outputs import declare_metadata


@dataclass(frozen=True)
class RegleMetadata:
    """The traits that REGLE derived.

    Attributes:
        n_traits: Their number.
        sets: The traits of each model, of its matching PCA, and of the expert features.
        coordinates: The traits that are a network's latent coordinates.
    """

    n_traits: int
    sets: dict[str, list[str]]
    coordinates: list[str]

    @property
    def learned_traits(self) -> set[str]:
        """The traits whose meaning depends on this study's fit: all but the expert features."""
        derived_traits = {trait for traits in self.sets.values() for trait in traits}
        return derived_traits.difference(self.sets.get(FEATURES, ()))


REGLE_METADATA = declare_metadata("regle", RegleMetadata)
