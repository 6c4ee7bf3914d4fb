import asyncio
import sys
from asyncio.subprocess import PIPE


async def multikueue(*args):
    """Exit code, output and errors of the real command."""
    argv = (sys.executable, "-m", "multikueue", *map(str, args))
    process = await asyncio.create_subprocess_exec(*argv, stdout=PIPE, stderr=PIPE)
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()
