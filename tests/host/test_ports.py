import subprocess
import sys

from multikueue.host import ports

RESERVE_FROM = """
import sys
from multikueue.host import ports
ports._PORTS = [int(sys.argv[1])]
ports.reserve_port()
"""


def test_a_reserved_port_is_not_given_to_another_process_though_nothing_listens():
    argv = [sys.executable, "-c", RESERVE_FROM, str(ports.reserve_port())]
    assert "no port is free" in subprocess.run(argv, capture_output=True, text=True).stderr


def test_ports_are_distinct_and_below_the_ephemeral_range():
    reserved = {ports.reserve_port() for _ in range(20)}
    assert len(reserved) == 20
    assert max(reserved) < 32768
