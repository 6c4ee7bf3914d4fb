"""Which known name a typing slip was meant to be, in a time that does not depend on how many."""

from collections.abc import Iterable

_LONGEST = 64


class Speller:
    def __init__(self, names: Iterable[str]) -> None:
        self._by_variant = {variant: name for name in names for variant in _variants(name)}

    def meant(self, name: str) -> str | None:
        """It differs in case, or by one letter that is added, dropped, changed or moved."""
        variants = _variants(name) if len(name) <= _LONGEST else ()
        return next(filter(None, map(self._by_variant.get, variants)), None)


def _variants(name: str) -> list[str]:
    """Two names that are one slip apart share one of these."""
    plain = name.lower().replace("_", "").replace("-", "")
    return [plain, *(plain[:at] + plain[at + 1 :] for at in range(len(plain)))]
