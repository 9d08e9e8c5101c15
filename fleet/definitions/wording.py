"""Numbers as a shop floor reads them."""

import math


def number(value: float) -> str:
    """Four significant digits, without rounding a whole number or a needless exponent."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0:.3g}"
    decimals = max(0, 3 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def amount(value: float | str, unit: str) -> str:
    return value if isinstance(value, str) else f"{number(value)} {unit}".rstrip()


def percent(share: float) -> str:
    """A probability, which is never shown as certain or impossible."""
    if share < 0.001:
        return "<0.1%"
    if share > 0.99:
        return ">99%"
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def listed(items: list[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
