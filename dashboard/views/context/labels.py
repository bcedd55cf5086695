"""The text that the pages and the report share."""

REPEATABILITY_CAPTION = (
    "Analyses use each sample's mean, adjusted for its environments. Variances are in squared "
    "trait units. Reliability is the proportion of the means' variance that is repeatable."
)
