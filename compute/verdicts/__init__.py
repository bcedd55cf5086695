"""Validation of an interaction between variants, whichever method found it."""

from compute.verdicts.finding import Finding
from compute.verdicts.rules import ValidationCheck, ValidationThresholds
from compute.verdicts.validator import InteractionValidator, ValidationResult

__all__ = [
    "Finding",
    "InteractionValidator",
    "ValidationCheck",
    "ValidationResult",
    "ValidationThresholds",
]
