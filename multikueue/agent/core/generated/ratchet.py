"""Amounts that rise at once, and fall only once they have stayed low."""

from collections.abc import Mapping

from multikueue.admission.quota.tree import Pair


class Ratchet:
    def __init__(self, grace: float, amounts: Mapping[Pair, int]) -> None:
        self._grace = grace
        self.amounts = dict(amounts)
        self._dips: dict[Pair, tuple[float, int]] = {}  # since when, and the most seen since

    @property
    def due(self) -> float | None:
        return min((since + self._grace for since, _ in self._dips.values()), default=None)

    def follow(self, measured: Mapping[Pair, int], now: float) -> None:
        for pair in (*self.amounts, *(measured.keys() - self.amounts.keys())):
            amount = measured.get(pair, 0)
            since, most = self._dips.pop(pair, (now, amount))
            if amount >= self.amounts.get(pair, 0):
                self.amounts[pair] = amount
                continue
            most = max(most, amount)
            if now >= since + self._grace:
                self.amounts[pair] = most if self._grace else amount
                since, most = now, amount
            if amount < self.amounts[pair]:
                self._dips[pair] = since, most

    def forget(self, flavor: str) -> None:
        self.amounts = {pair: amount for pair, amount in self.amounts.items() if pair[0] != flavor}
        self._dips = {pair: dip for pair, dip in self._dips.items() if pair[0] != flavor}
