"""Remove advice on study files from a message, for readers who cannot edit those files."""

import re

# The columns of tables whose text can hold advice.
MESSAGE_COLUMNS = {"note", "reason", "pooling_reason", "detail", "checks"}
_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z0-9`])")
# An imperative clause that names a study key, after an optional condition, to its sentence's end.
_ADVICE_CLAUSE = re.compile(
    r"(^|[:;] )((if|for|to) [^`]*, )?"
    r"(add|change|check|correct|declare|give|list|lower|name|raise|remove|run|set|use) .*`.*",
    re.IGNORECASE,
)


def remove_advice(message: str) -> str:
    """Return `message`, which is a note or a reason, without its imperative clauses."""
    return "\n".join(
        " ".join(filter(None, map(_remove_advice_clause, _SENTENCE_BREAK.split(line))))
        for line in message.split("\n")
    )


def _remove_advice_clause(sentence: str) -> str:
    statement = _ADVICE_CLAUSE.sub("", sentence)
    return f"{statement}." if statement and statement != sentence else statement
