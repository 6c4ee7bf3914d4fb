"""What a scheduling cycle tells its caller."""

from typing import NamedTuple

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.preemption.search import Victim
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.quota.holders import Holder
from multikueue.admission.reasons import Reason


class Reserved(NamedTuple):
    """It has left the backlog and is charged to the graph. To undo that: release, then add."""

    waiting: Waiting
    nomination: Nomination
    holder: Holder


class Preempting(NamedTuple):
    """Evict these, and release each once it has stopped. The preemptor goes on waiting till then.

    They are already marked as evicted. If one cannot be evicted, take its mark off again.
    """

    waiting: Waiting
    nomination: Nomination
    evict: tuple[Victim, ...]
    """The nomination's victims, less those that were evicted before."""


class Failed(NamedTuple):
    """It goes on waiting, with all of its shape. The same failure is not reported twice running."""

    waiting: Waiting
    nomination: Nomination
    reasons: tuple[Reason, ...]


Decision = Reserved | Preempting | Failed
