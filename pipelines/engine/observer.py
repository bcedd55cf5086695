"""The callbacks through which a refresh reports its progress."""

from warehouse.storage.manifest import OutputRecord


class RefreshObserver:
    """Receives the events of a refresh, and ignores them. Subclasses override what they show.

    Attributes:
        is_interactive: Whether it displays `on_time_left`. If not, a long step sends messages.
    """

    is_interactive = False

    def on_start(self, step: str) -> None:
        """Handle the start of `step`. A step whose stored results are reused has no events."""

    def on_progress(self, step: str, finished_chunks: int, total_chunks: int) -> None:
        """Handle the news that `step` has `finished_chunks` of its current `total_chunks`."""

    def on_time_left(self, step: str, text: str) -> None:
        """Handle the time that `step` has left, as `text`, which is empty if that is unknown."""

    def on_message(self, step: str, text: str) -> None:
        """Handle a log message of `step`. Its `text` can name samples."""

    def on_success(self, step: str, output: OutputRecord) -> None:
        """Handle the end of `step`, whose `output` is stored but not yet published."""

    def on_unit_failure(self, step: str, units: list[str], error: BaseException) -> None:
        """Handle the `error` that failed some `units` of `step`, whose other units succeeded."""

    def on_failure(self, step: str, error: BaseException) -> None:
        """Handle the `error` that ended `step`."""
