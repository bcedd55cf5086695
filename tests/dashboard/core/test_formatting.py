"""Tests of value formatting."""

from dashboard.core.formatting import format_p_value


def test_p_values_are_formatted_below_the_smallest_float():
    formatted = [format_p_value(neglog10p) for neglog10p in (1.30103, 7.30103, 512.00001)]
    assert formatted == ["0.05", "5.0×10⁻⁸", "1.0×10⁻⁵¹²"]
