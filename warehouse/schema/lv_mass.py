"""Left ventricular (LV) mass from cardiac magnetic resonance imaging (MRI)."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import SAMPLE


class LvNetworks(ResultTable, table=True):
    """The accuracy of the segmentation network on held-out scans."""

    __tablename__ = "lv_networks"

    checked_on: str = column(
        "Source of the held-out scans: `this study`, or `its training study` if no scan in this "
        "study has a mask."
    )
    n_training: int = column("Number of training scans.")
    n_held_out: int = column("Number of held-out scans.")
    cavity_dice: float = column(
        "Mean Dice coefficient of the cavity against the supplied masks, from 0 to 1."
    )
    myocardium_dice: float = column("Mean Dice coefficient of the myocardium.")
    mass_error: float = column("Mean absolute relative error in mass.")
    mass_bias: float = column("Mean signed relative error in mass.")
    passed: bool = column(
        "Whether the network is accurate enough. If it is not, no scan gets a value from it."
    )


class Ventricles(PrivateTable, table=True):
    """The left ventricle of each usable scan, at end-diastole."""

    sample: str = key(SAMPLE)
    frame: int = column("Index of the frame with the largest cavity, from 0.")
    cavity_ml: float = column("Cavity volume in millilitres.")
    mass_g: float = column("Mass in grams: the myocardial volume times 1.05 g/mL.")
    by_network: bool = column(
        "Whether the network segmented the scan; false if a mask was supplied."
    )
