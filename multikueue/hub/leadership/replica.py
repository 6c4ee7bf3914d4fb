"""One replica's life: stand by, following etcd; lead; and stand by again."""

import asyncio
import logging
from collections import Counter

from multikueue.host.heap import thaw
from multikueue.hub.auth.authenticator import Authenticator
from multikueue.hub.auth.credentials import Credentials
from multikueue.hub.cancellation import raise_if_cancelled
from multikueue.hub.dashboard.files import HOME
from multikueue.hub.leadership.leader import KEPT, Leader
from multikueue.hub.leadership.restoring import notice_being_left_behind, pause_if_gone_back
from multikueue.hub.settings import HubSettings
from multikueue.model.access.tokens import TOKEN
from multikueue.model.errors import Problem, first_error
from multikueue.model.kinds.table import kinds_with
from multikueue.model.trouble import Trouble
from multikueue.store.database import Database
from multikueue.store.election import Election
from multikueue.store.etcd import Etcd
from multikueue.store.follower import Follower, Outdated
from multikueue.store.members import EtcdError
from multikueue.store.upkeep import Upkeep
from multikueue.telemetry.spans import Spans

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self,
        settings: HubSettings,
        etcd: Etcd,
        credentials: Credentials,
        spans: Spans | None,
        name: str,
    ) -> None:
        self.credentials = credentials
        self.kinds = kinds_with(settings.kinds)
        self.authenticator = Authenticator(credentials, settings.oidc)
        self.leader: Leader | None = None
        """Set while this replica leads."""
        self.election = Election(etcd, name)
        self._settings = settings
        self._etcd = etcd
        self._spans = spans
        self._upkeep = Upkeep(etcd)
        self._follower: Follower | None = None
        self._heir: Leader | None = None
        """Warmed up, and yet to lead. It outlasts etcd's outages, since warming takes a while."""
        self._is_warm = False
        self._trouble = Trouble()

    @property
    def is_ready(self) -> bool:
        """It can serve, and if it does not lead it could take over at once."""
        return self.leader is not None or (self._is_warm and self.election.rival is not None)

    @property
    def trouble(self) -> str:
        """Why no leader is known."""
        return self.election.trouble or self._trouble.latest or "the hub is choosing a leader"

    async def run(self, public_url: str, peer_url: str) -> None:
        """Until cancelled, or a `Problem` that trying again cannot mend."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.election.observe())
            tasks.create_task(self.authenticator.run())
            tasks.create_task(self._upkeep.run(lambda: self.election.rival is None))
            while True:
                try:
                    await self._take_a_term(public_url, peer_url)
                except* EtcdError as problems:
                    if problems.subgroup(Outdated):
                        self._follower = self._heir = None
                    if self._trouble.note(problem := first_error(problems)):
                        log.warning("%s; trying again", problem)
                raise_if_cancelled()
                await asyncio.sleep(self._trouble.pause(longest=1))

    async def replace_admin_token(self) -> None:
        await self.credentials.replace_token(self._etcd)

    async def _take_a_term(self, public_url: str, peer_url: str) -> None:
        if self._heir is None:
            thaw()
        follower = self._follower or await self._load(public_url)
        leader = self._heir or await self._warm_up(follower)
        commits, claim, why = leader.database.commits, None, "the leader has stopped"
        try:
            async with asyncio.TaskGroup() as tasks:
                following = tasks.create_task(follower.follow(leader.warmup.committed))
                keeping_up = tasks.create_task(leader.warmup.keep_up())
                tasks.create_task(self.credentials.follow(self._etcd))
                doubting = tasks.create_task(notice_being_left_behind(follower))
                self._is_warm = True
                claim = await self.election.campaign(peer_url)
                doubting.cancel()
                tasks.create_task(self.election.keep_leading(claim))
                await pause_if_gone_back(self._etcd, claim, follower.head)
                await follower.catch_up(claim)
                following.cancel()
                keeping_up.cancel()
                await asyncio.wait([following, keeping_up])
                self._heir = None
                _refuse_strangers(follower)
                tasks.create_task(commits.run(claim))
                await self._lead(leader)
        except asyncio.CancelledError:
            if claim:
                await commits.finish(claim)
            raise
        except ExceptionGroup as failures:
            why = str(first_error(lost)) if (lost := failures.subgroup(EtcdError)) else why
            raise
        finally:
            self._is_warm = False
            if self._heir is None:
                commits.close(why)
            if claim:
                await self.election.resign(claim)

    async def _load(self, public_url: str) -> Follower:
        await Follower.prepare(self._etcd)
        path = await self.credentials.share(self._etcd, public_url)
        log.info("serving on %s; for kubectl: export KUBECONFIG=%s", public_url, path)
        log.info("the dashboard is at %s%s", public_url, HOME)
        self._follower = await Follower.load(self._etcd, (*KEPT, *self.kinds))
        _refuse_strangers(self._follower)
        self.authenticator.tokens = self._follower.collections[TOKEN]
        return self._follower

    async def _warm_up(self, follower: Follower) -> Leader:
        self._heir = Leader(Database(follower), self._settings, self._spans, self._upkeep.space)
        await follower.stand_still_for(self._heir.warmup.begin(), self._heir.warmup.committed)
        return self._heir

    async def _lead(self, leader: Leader) -> None:
        await leader.take_over()
        self.leader = leader
        self._trouble.clear()
        log.info("leading")
        try:
            await leader.run()
        finally:
            self.leader = None


def _refuse_strangers(follower: Follower) -> None:
    """To lead without them would give their quota away, and strand their copies."""
    for name, count in Counter(name for name, _ in follower.strangers).most_common(1):
        raise Problem(
            f"etcd holds {count} of {name}, which the setting `kinds` does not declare;"
            " declare that kind again, and delete its jobs before you drop it"
        )
