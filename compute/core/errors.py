"""The exception that a method raises when its data cannot support the analysis."""


class UntestableError(ValueError):
    """The data cannot support the analysis.

    The message is published, so it may contain counts but never sample IDs or individual values.
    A message that callers embed in a longer note ("Skipped: ...") is written as a clause, in lower
    case and without a final period.
    """
