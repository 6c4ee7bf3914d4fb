"""Rich's console, for what is redrawn in place. It is slow to import, so small commands do not."""

from rich.console import Console


class PipeConsole(Console):
    """Leaves a closed pipe to the command, which may have something to clean up."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError
