"""The dashboard's SQL queries, as named constants in one module per method.

Placeholders such as `$study` and `$trait` are bound as parameters, and never interpolated.
"""
