"""Figures with enough digits that a small gain does not read as none."""

MAX_DIGITS = 6


def digits_for(*values: float, least: int = 3) -> int:
    """The decimal places at which each value shows a digit. One that is smaller than any of those is zero."""
    shown = [value for value in values if round(value, MAX_DIGITS)]
    return next(digits for digits in range(least, MAX_DIGITS + 1) if all(round(value, digits) for value in shown))


def signed(*values: float, least: int = 3) -> list[str]:
    """All to the same number of places. Zero has no sign."""
    digits = digits_for(*values, least=least)
    return [f"{value:+.{digits}f}" if round(value, digits) else "0" for value in values]
