"""Ctrl-C in a command's event loop."""

import subprocess
import sys

INTERRUPTED_CALLBACK = """
import asyncio, signal
from multikueue.cli.client.loop import run_until_ctrl_c

signal.signal(signal.SIGINT, signal.SIG_DFL)

def connected(future):
    signal.raise_signal(signal.SIGINT)
    future.set_result(None)

async def work():
    loop = asyncio.get_running_loop()
    loop.call_soon(connected, future := loop.create_future())
    try:
        await future
        await asyncio.Future()
    finally:
        print("cleaned up")

try:
    run_until_ctrl_c(work())
except KeyboardInterrupt:
    print("interrupted")
"""


def test_it_lets_the_running_callback_end_and_then_cancels_the_work():
    ran = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_CALLBACK], capture_output=True, text=True, check=False
    )
    assert (ran.stdout, ran.stderr) == ("cleaned up\ninterrupted\n", "")
