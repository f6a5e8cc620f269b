"""One row of `make bench`: our figure beside another's, and the ratio that we aim for."""

from typing import NamedTuple

HEADINGS = "| Work | Ours | Beside | Theirs | Ratio | Target | Holds |\n|---|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    ours: float
    beside: str
    theirs: float
    unit: str  # a rate ends in /s, and its target is a floor. Anything else is a time, and its target a ceiling
    target: float

    def __str__(self) -> str:
        ratio, is_rate = self.ours / self.theirs, self.unit.endswith("/s")
        ours, theirs = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (self.ours, self.theirs))
        target, holds = (
            (f"{self.target:g}x", ratio >= self.target)
            if is_rate
            else (f"at most {self.target:g}x", ratio <= self.target)
        )
        cells = (
            self.work,
            f"{ours} {self.unit}",
            self.beside,
            theirs,
            f"{ratio:.{2 if ratio < 1 else 1}f}x",
            target,
            "Yes" if holds else "**No**",
        )
        return f"| {' | '.join(cells)} |"
