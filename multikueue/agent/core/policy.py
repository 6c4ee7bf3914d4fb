"""The settings that bear on decisions."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from multikueue.admission.quota.graph import BOTH_STRATEGIES, Strategy
from multikueue.agent.core.colocation.settings import Colocation
from multikueue.agent.core.generated.settings import Generate
from multikueue.model.decoding import Section
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.description import Description
from multikueue.model.kinds.table import Kinds, kinds_with

_YEAR = 365 * 24 * 3600
Seconds = Annotated[float, Meta(ge=0, le=_YEAR)]
PositiveSeconds = Annotated[float, Meta(gt=0, le=_YEAR)]


class FairSharing(Section, frozen=True):
    preemption_strategies: tuple[Strategy, ...] = BOTH_STRATEGIES

    def __post_init__(self) -> None:
        both = BOTH_STRATEGIES
        if self.preemption_strategies not in (both, both[:1], both[1:]):
            raise ValueError(f"preemptionStrategies must be {' or '.join(both)}, or both in order")


class AdmissionFairSharing(Section, frozen=True):
    usage_half_life_seconds: PositiveSeconds
    usage_sampling_seconds: PositiveSeconds = 300
    resource_weights: dict[str, Annotated[float, Meta(ge=0)]] = msgspec.field(default_factory=dict)


class WaitForPodsReady(Section, frozen=True):
    timeout_seconds: PositiveSeconds = 1800
    recovery_timeout_seconds: Seconds | None = None
    block_admission: bool = False
    requeue_timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_limit_count: Annotated[int, Meta(ge=0)] | None = None
    backoff_base_seconds: Seconds = 60
    backoff_max_seconds: Seconds = 3600


class Policy(Section, frozen=True):
    fair_sharing: FairSharing | None = None
    admission_fair_sharing: AdmissionFairSharing | None = None
    wait_for_pods_ready: WaitForPodsReady | None = WaitForPodsReady()
    ignored_namespaces: tuple[str, ...] = ("kube-system",)
    generate: Generate | None = None
    colocation: Colocation | None = None
    uncounted_resource_claims: bool = False
    """Whether pods may claim devices, which then count for no quota."""
    kinds: tuple[Description, ...] = ()
    """Kinds of job beyond those that are built in."""

    def __post_init__(self) -> None:
        kinds_with(self.kinds)


def kinds_of(policy: Policy) -> Kinds:
    """Those that it admits. Of a Deployment or a StatefulSet it sees only the pods."""
    kinds = kinds_with(policy.kinds).values()
    return Kinds(POD_GROUP, *(kind for kind in kinds if not kind.gating))
