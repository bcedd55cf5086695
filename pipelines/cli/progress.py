"""Show a refresh's progress in the terminal."""

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

from pipelines.cli.terminal import format_step_line
from pipelines.engine.failures import format_private_error
from pipelines.engine.observer import RefreshObserver
from pipelines.readers.files import format_examples
from warehouse.storage.manifest import OutputRecord

_MAX_NOTES_SHOWN = 6


class TerminalObserver(RefreshObserver):
    """Shows a progress bar for the running step, and a line for each finished one.

    Attributes:
        progress: The bars. Enter it as a context manager while steps run.
        errors: The errors that have been shown.
    """

    def __init__(self, console: Console) -> None:
        columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        self.is_interactive = console.is_terminal
        self.progress = Progress(
            *columns,
            "{task.fields[time_left]}",
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self.errors: list[BaseException] = []
        self._console = console
        self._tasks: dict[str, TaskID] = {}

    def on_start(self, step: str) -> None:
        description = escape(f"  {step:<11}")
        self._tasks[step] = self.progress.add_task(description, total=None, time_left="")

    def on_progress(self, step: str, finished_chunks: int, total_chunks: int) -> None:
        self.progress.update(self._tasks[step], completed=finished_chunks, total=total_chunks)

    def on_time_left(self, step: str, text: str) -> None:
        self.progress.update(self._tasks[step], time_left=text)

    def on_message(self, step: str, text: str) -> None:
        self._console.print(format_step_line(step, text, "yellow"))

    def on_success(self, step: str, output: OutputRecord) -> None:
        self.progress.remove_task(self._tasks[step])
        self._console.print(format_step_line(step, f"done in {output.run.seconds:.1f} s", "green"))
        reused_batches = [
            batch for batch in output.batches if batch.run.run_id != output.run.run_id
        ]
        reused_units = {name for batch in reused_batches for name in batch.units}
        if reused_units:
            self.on_message(
                "", f"Reused {len(reused_units):,} of {len(output.unit_names):,} traits."
            )
        notes = [
            f"{note.trait}: {note.text}" if note.trait else note.text
            for note in output.notes
            if note.trait not in reused_units
        ]
        if len(notes) > _MAX_NOTES_SHOWN:
            notes[_MAX_NOTES_SHOWN:] = ["More notes are in the table `notes`."]
        failed_checks = [check.detail for check in output.checks.values() if not check.passed]
        for remark in notes + failed_checks:
            self.on_message("", remark)

    def on_unit_failure(self, step: str, units: list[str], error: BaseException) -> None:
        self._print_error(step, f"failed for {format_examples(units)}", error)

    def on_failure(self, step: str, error: BaseException) -> None:
        self.progress.remove_task(self._tasks[step])
        self._print_error(step, "failed", error)

    def _print_error(self, step: str, heading: str, error: BaseException) -> None:
        self.errors.append(error)
        message = format_private_error(error)
        self._console.print(format_step_line(step, f"{heading}: {message}", "red"))
