"""Ratios in words. A factor is never below 1, and one whose interval includes 1 is not claimed."""

from typing import NamedTuple

from ..formatting import factor_text
from ..report.wording import WIDEST_TELLING_INTERVAL
from ..verdict import Verdict


class Words(NamedTuple):
    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


def change_words(
    ratio: float | None, low: float | None, high: float | None, unit: str, verdict: str
) -> Words:
    """Of new over old. static/numbers.js gives the same."""
    sides = ("slower", "faster") if unit == "seconds" else ("higher", "lower")
    is_confirmed = verdict in (Verdict.SLOWER, Verdict.FASTER)
    if not ratio:
        return Words("")
    if not (low and high and low < high):
        is_same = verdict == Verdict.SAME or ratio == 1
        return Words("no change" if is_same else "perhaps " * (not is_confirmed) + _factor(ratio, *sides))
    if low <= 1 <= high and not is_confirmed:
        return Words("no clear change", _either_way(low, high, *sides))
    return Words(_factor(ratio, *sides), _ends(low, high, is_inverted=ratio < 1))


def lead_words(lead: float, low: float | None, high: float | None, unit: str, peer: str) -> Words:
    """Above 1, we are the better."""
    ahead, behind = ("as fast", "slower") if unit == "seconds" else ("as good", "worse")
    if lead <= 0:
        return Words(f"not comparable with {peer}")
    if low and high and low <= 1 <= high:
        return Words(f"no clear gap to {peer}", _either_way(low, high, ahead, behind))
    text = _factor(lead, f"{ahead} as {peer}", f"{behind} than {peer}")
    return Words(text, _ends(low, high, is_inverted=lead < 1)) if low and high else Words(f"perhaps {text}")


def _factor(ratio: float, above: str, below: str) -> str:
    return f"{factor_text(ratio)} {above}" if ratio >= 1 else f"{factor_text(1 / ratio)} {below}"


def _ends(low: float, high: float, *, is_inverted: bool) -> str:
    return "–".join(factor_text(each)[:-1] for each in ((1 / high, 1 / low) if is_inverted else (low, high)))


def _either_way(low: float, high: float, above: str, below: str) -> str:
    is_telling = high <= WIDEST_TELLING_INTERVAL * low
    return f"{factor_text(1 / low)} {below} to {factor_text(high)} {above}" if is_telling else ""
