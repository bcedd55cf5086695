"""What the planner tells a comparison about each study, and why two may not be comparable."""

from compute.meta.comparability import TraitMoments, have_different_units
from pipelines.analyses.cohort.identity import Genome
from pipelines.analyses.inputs.trait_scales import TraitScale
from warehouse.common.yaml_files import ConfigModel

OPPOSITE_CODING_REASON = (
    "its effects point in the opposite direction; if the trait is coded the other way, declare "
    "`sign: -1` under `trait_scales`"
)
OTHER_UNITS_REASON = (
    "its effects appear to be in other units; declare `factor` or `unit` under `trait_scales`"
)


class StudyDescription(ConfigModel):
    """A study, as far as one comparison depends on its study file.

    Attributes:
        genome: What its positions refer to.
        traits: By shared name, its own name for each trait that is compared.
        scales: By shared name, the declared scales of those traits.
    """

    genome: Genome
    traits: dict[str, str] = {}  # noqa: RUF012
    scales: dict[str, TraitScale] = {}  # noqa: RUF012

    def get_scale(self, shared_name: str) -> TraitScale:
        """Return the scale of the trait `shared_name`, which by default declares nothing."""
        return self.scales.get(shared_name) or TraitScale()


def are_signs_declared(first: TraitScale, second: TraitScale) -> bool:
    """Return whether `first` and `second` both state a sign, which overrides what the data show."""
    return first.sign is not None and second.sign is not None


def have_same_units(
    scales: tuple[TraitScale, TraitScale], moments: tuple[TraitMoments, TraitMoments]
) -> bool:
    """Return whether a quantitative trait has the same units in two studies.

    Args:
        scales: What the studies declare. If both state a unit, that decides.
        moments: The trait's moments in each, after conversion by its scale.
    """
    first, second = scales
    if first.unit is not None and second.unit is not None:
        return first.unit == second.unit
    return not have_different_units(*moments)
