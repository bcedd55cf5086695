"""Print benchmark results as Markdown tables."""


def print_row(*cells: object) -> None:
    """Print one row of a table.

    Args:
        *cells: The values, in column order.
    """
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*column_names: str) -> None:
    """Start a table.

    Args:
        *column_names: The headings, in column order.
    """
    print()
    print_row(*column_names)
    print("|" + "---|" * len(column_names))
