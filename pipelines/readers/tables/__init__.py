"""The table reader that all inputs share. Every cell is text until a caller parses its column.

Start with `opening.open_table`, which returns a `base.InputTable`.
"""
