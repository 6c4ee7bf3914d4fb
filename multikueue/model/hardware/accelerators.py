"""One name for an accelerator, whatever each cloud's node labels call it."""

import re
from collections.abc import Mapping
from functools import lru_cache

PORTABLE_LABEL = "multikueue.dev/accelerator"


Custom = Mapping[str, list[dict[str, str]]]
"""More names of accelerators, each with the sets of labels that mean it."""

MODEL_LABELS = (
    PORTABLE_LABEL,
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-tpu-accelerator",
    "nvidia.com/gpu.product",
    "node.kubernetes.io/instance-type",
    "kubernetes.azure.com/sku-gpu-name",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "accelerator",
)
"""The labels that can name the model, the most exact first."""

# Searched in order in a label's value, lower-cased and with dashes between its words.
_PATTERNS = {
    "a100-80gb": r"\ba100\b.*\b80gb|ams?r-a100-v4|ads-a100-v4|^p4de-",
    "a100-40gb": r"\ba100\b.*\b40gb|tesla-a100|nd96asr-v4|^p4d-",
    "a100": r"\ba100\b",
    "h100": r"\bh100\b|^p5-",
    "h200": r"\bh200\b|^p5en?-",
    "gh200": r"\bgh200\b",
    "b200": r"\bb200\b",
    "gb200": r"\bgb200\b",
    "gb300": r"\bgb300\b",
    "rtx-pro-6000": r"\brtx-pro-6000\b",
    "l40s": r"\bl40s\b|^g6e-",
    "l4": r"\bl4\b|^g6-",
    "a10g": r"\ba10g\b|^g5-",
    "a10": r"\ba10\b",
    "t4": r"\bt4\b|^g4dn-",
    "v100": r"\bv100\b|^p3(dn)?-",
    "tpu-v4": r"^tpu-v4\b",
    "tpu-v5e": r"^tpu-v5(e|-lite)\b",
    "tpu-v5p": r"^tpu-v5p\b",
    "tpu-v6e": r"^tpu-v6e\b",
    "tpu-7x": r"^tpu-?7x\b",
}
_FAMILIES = {"a100-80gb": "a100", "a100-40gb": "a100"}
_PART_OF_A_GPU = re.compile(r"-(mig-.*|shared)$")

KNOWN = tuple(_PATTERNS)

_RESOURCES = ("nvidia.com/", "amd.com/gpu", "google.com/tpu", "aws.amazon.com/neuron", "habana.ai/")


def is_accelerator(resource: str) -> bool:
    return resource.startswith(_RESOURCES)


def wants_accelerator(amounts: Mapping[str, int]) -> bool:
    return any(amount and name.startswith(_RESOURCES) for name, amount in amounts.items())


def accelerator_of(labels: Mapping[str, str], custom: Custom | None = None) -> str | None:
    """The accelerator that these node labels name, if they name one. `custom` names go first."""
    for name, meanings in (custom or {}).items():
        if any(each.items() <= labels.items() for each in meanings):
            return name
    names = (named_by(key, labels[key]) for key in MODEL_LABELS if key in labels)
    return next(filter(None, names), None)


@lru_cache(maxsize=1024)
def named_by(key: str, value: str) -> str | None:
    if key == PORTABLE_LABEL:
        return value.lower()
    words = re.sub(r"[_.]", "-", value.lower())
    name = next((name for name, pattern in _PATTERNS.items() if re.search(pattern, words)), None)
    part = _PART_OF_A_GPU.search(words)
    return name + part[0] if name and part else name


def satisfies(found: str | None, wanted: str) -> bool:
    """A family's name, such as `a100`, takes each of its members."""
    return found is not None and wanted in (found, _FAMILIES.get(found))


def are_akin(one: str, other: str) -> bool:
    """They are the same, or one is the other's family."""
    return satisfies(one, other) or satisfies(other, one)
