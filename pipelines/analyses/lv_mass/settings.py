"""The `lv_mass:` section. Changing `height` or `weight` segments no scan again."""

from pydantic import Field

from compute.lv_mass.masks import CAVITY, MYOCARDIUM
from pipelines.readers.files import FileSpec
from pipelines.readers.signals.mri import PerSampleFile
from warehouse.common.yaml_files import ConfigModel

DEFAULT_TRAINING_STEPS = 12_000


class MaskLabels(ConfigModel):
    """The voxel value of each structure in the segmentation files."""

    cavity: int = Field(default=CAVITY, ge=1)
    myocardium: int = Field(default=MYOCARDIUM, ge=1)


class SegmentationSection(ConfigModel):
    """The keys of `lv_mass:` that decide the measured ventricles."""

    images: PerSampleFile | None = None
    segmentations: PerSampleFile | None = None
    labels: MaskLabels = MaskLabels()
    weights: FileSpec | None = None
    train: bool = False  # even if every scan has a segmentation
    width: int = Field(default=16, ge=2, le=64)
    steps: int = Field(default=DEFAULT_TRAINING_STEPS, ge=1, le=10**7)
    min_dice: float = Field(default=0.8, gt=0, le=1)
    max_mass_error: float = Field(default=0.15, gt=0)


class LvMassSection(SegmentationSection):
    """The whole `lv_mass:` section. `height` and `weight` each name a trait or a covariate."""

    height: str | None = None
    weight: str | None = None
