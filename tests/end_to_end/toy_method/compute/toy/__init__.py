"""A minimal interaction method: pair the two variants with the strongest main effects."""
