"""`multikueue demo`"""

from multikueue.cli.help_pages import command


@command()
def demo() -> None:
    """Run several teams' GPU and TPU jobs in the sandbox, and check the guarantees."""
    from multikueue.cli.client.console import PipeConsole
    from multikueue.cli.running import run_to_exit
    from multikueue.sandbox.demo.run import demo_jobs, run_demo
    from multikueue.sandbox.foreground import sandbox

    async def main() -> bool:
        console = PipeConsole(highlight=False)
        async with sandbox(None, console) as fleet:
            return await run_demo(fleet, demo_jobs(), console)

    run_to_exit(main)
