"""Inference of channels and time points from column names such as `flow_0` and `flow_10`."""

import re
from collections import defaultdict
from operator import itemgetter

from pipelines.readers.files import InputFile

MIN_POINTS = 8
DEFAULT_CHANNEL = "signal"

# For each channel, the time of each of its columns, keyed by column index and in time order.
ChannelTimes = dict[str, dict[int, float]]

_NUMBER_PATTERNS = (r"-?\d+(?:[.,:]\d+)?", r"-?\d+")


def infer_channel_times(file: InputFile, names: dict[int, str]) -> ChannelTimes:
    """Group columns into channels, and order them by time.

    The time is the first or the last number in a name, whichever gives the longest curves. If the
    names have no numbers, the columns are one channel in the file's order.

    Args:
        file: The table's file, for messages.
        names: The names of the columns that do not hold IDs, by column index.

    Raises:
        InterlociError: If the names have numbers that do not define an order.
    """
    names = _restore_minus_signs(names)
    candidates = [
        _group_by_number(names, pattern, match_index)
        for pattern in _NUMBER_PATTERNS
        for match_index in (-1, 0)
    ]
    channels = max(candidates, key=_score_grouping)
    if channels:
        return channels
    numbered_names = [name for name in names.values() if re.search(r"\d", name)]
    if len(numbered_names) >= MIN_POINTS:
        raise file.make_error(
            "its columns' names do not show their order. Name them as in `flow_0`."
        )
    return {DEFAULT_CHANNEL: {column: column for column in names}}


def _restore_minus_signs(names: dict[int, str]) -> dict[int, str]:
    """Undo R's renaming of `t-20` to `t.20`, if there is also a column such as `t0`."""
    stems = {re.sub(r"\d+$", "", name) for name in names.values()}

    def restore_sign(match: re.Match[str]) -> str:
        return f"{match[1]}-" if match[1] in stems else match[0]

    return {
        column: re.sub(r"^(\D+)\.(?=\d+$)", restore_sign, name) for column, name in names.items()
    }


def _score_grouping(channels: ChannelTimes) -> tuple[int, int]:
    """Prefer the longest curve, and then the most channels."""
    return max(map(len, channels.values()), default=0), len(channels)


def _group_by_number(names: dict[int, str], pattern: str, match_index: int) -> ChannelTimes:
    """Take one match of `pattern` as the time, and the rest of the name as the channel.

    Channels with too few points are dropped. The result is empty if any channel repeats a time.
    """
    unsorted_channels: ChannelTimes = defaultdict(dict)
    for column, name in names.items():
        matches = list(re.finditer(pattern, name))
        if matches:
            match = matches[match_index]
            stem = (name[: match.start()] + name[match.end() :]).strip(" _-.").casefold()
            time = float(re.sub("[,:]", ".", match[0]))
            unsorted_channels[stem or DEFAULT_CHANNEL][column] = time
    channels = {}
    for channel, times in unsorted_channels.items():
        values = list(times.values())
        if len(set(values)) < len(values):
            return {}
        if len(values) >= MIN_POINTS:
            # In `t-0`, `t-1`, `t-2`, the hyphen is a separator and not a minus sign.
            has_hyphens = max(values) <= 0 and abs(values[0]) <= 1
            channels[channel] = dict(sorted(times.items(), key=itemgetter(1), reverse=has_hyphens))
    return channels
