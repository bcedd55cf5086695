"""lo-siRF: low-signal signed iterative random forests, which rank loci and sets of loci.

The stages are in `screen`, `inputs`, `forest`, `prediction`, `intersections`, `importance` and
`ranking`, in that order. `model.LosirfFit` runs every stage after the screen.

Reference: Wang et al., Nature Cardiovascular Research 4:740, 2025.
"""

from compute.losirf.inputs import LosirfSamples
from compute.losirf.model import (
    LosirfFit,
    LosirfInterpretation,
    LosirfParameters,
    passes_prediction_check,
)

__all__ = [
    "LosirfFit",
    "LosirfInterpretation",
    "LosirfParameters",
    "LosirfSamples",
    "passes_prediction_check",
]
