"""Loopback ports that stay ours while the server on them is down."""

import random
import socket

from multikueue.model.errors import Problem

LOOPBACK = "127.0.0.1"

# Below Linux's and macOS's ephemeral ranges, so that no outgoing connection takes one.
_PORTS = range(20000, 32768)
_claims: list[socket.socket] = []


def reserve_port() -> int:
    """A free TCP port that no other caller gets, in any process, until this process ends.

    The claim is the UDP port of the same number, which the kernel frees however we end.
    """
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise Problem(f"no port is free on {LOOPBACK} from {_PORTS[0]} to {_PORTS[-1]}")
