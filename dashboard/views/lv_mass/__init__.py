"""Left ventricular (LV) mass, which has a section on the study page and no page of its own."""

from dashboard.core.specs import ColumnLabel, MethodSpec, ViewSpec

VIEW = ViewSpec(
    methods=(MethodSpec(key="lv_mass", display_name="LV mass"),),
    sections={"study": f"{__name__}.sections:render_cardiac_scans"},
    column_labels={
        "n_training": ColumnLabel("Training samples", "localized"),
        "myocardium_dice": ColumnLabel("Dice, myocardium", "%.2f"),
        "cavity_dice": ColumnLabel("Dice, cavity", "%.2f"),
        "mass_error": ColumnLabel("Error in mass", "percent"),
    },
)
