"""A fleet in which hours pass, so that clusters come to be kept."""

from tests.dispatch.instant_fleet import InstantFleet, Quota
from tests.planning.builders import HOUR

PLENTY = Quota(1000, 0)


class KeptFleet(InstantFleet):
    """Its workers have 8 GPUs. Each step settles."""

    def __init__(self, workers, quota=PLENTY, *, teams=2, **config):
        super().__init__(teams, quota, **config)
        for name in workers:
            self.add_worker(name, Quota(8))

    @property
    def kept(self):
        return set(self.dispatcher.reservations.kept.on)

    def start(self, *job, **more):
        name = self.submit(*job, **more)
        self.settle()
        return name

    def end(self, name):
        self.finish(name)
        self.settle()

    def wait(self, hours):
        end, timers = self.now + hours * HOUR, self.dispatcher.world.timers
        while (due := timers.next_due()) is not None and due <= end:
            self.now = max(self.now, due)
            self.settle()
        self.now = end
        self.settle()

    def drain(self, *workers):
        """For long enough that they then have the longest rest from drains."""
        pairs = [[self.start("team-0", gpus, clusters=name) for gpus in (1, 8)] for name in workers]
        self.wait(4)
        for first, second in pairs:
            self.end(first)
            self.end(second)

    def keep(self, *workers):
        """Each is kept for a job of 8 GPUs, and has 6 free. Returns those jobs."""
        rows = [[self.start("team-0", n, clusters=name) for n in (2, 6, 8)] for name in workers]
        self.wait(1)
        for _, leaving, _ in rows:
            self.end(leaving)
        assert self.kept >= set(workers)
        return [large for *_, large in rows]
