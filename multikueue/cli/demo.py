"""`multikueue demo`"""

import typer

_INTERRUPTED = 130


def demo() -> None:
    """Run several teams' GPU and TPU jobs in the sandbox, and check the guarantees."""
    from rich.console import Console

    from multikueue.sandbox.demo.run import demo_jobs, run_demo
    from multikueue.sandbox.foreground import run_interruptibly, sandbox

    async def main() -> int:
        console = Console(highlight=False)
        async with sandbox(None, console) as fleet:
            return 0 if await run_demo(fleet, demo_jobs(), console) else 1

    code = run_interruptibly(main())
    raise typer.Exit(_INTERRUPTED if code is None else code)
