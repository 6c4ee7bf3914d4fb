"""`multikueue demo`"""

import typer

_INTERRUPTED = 130


def demo() -> None:
    """Run several teams' GPU and TPU jobs in the sandbox, and check the guarantees."""
    from rich.console import Console

    from multikueue.cli.running import run_service
    from multikueue.sandbox.demo.run import demo_jobs, run_demo
    from multikueue.sandbox.foreground import sandbox

    code = _INTERRUPTED

    async def main() -> None:
        nonlocal code
        console = Console(highlight=False)
        async with sandbox(None, console) as fleet:
            code = 0 if await run_demo(fleet, demo_jobs(), console) else 1

    run_service(main)
    raise typer.Exit(code)
