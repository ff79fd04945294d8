"""Formats numbers for people to read."""


def number(value: float | None) -> str:
    """Format a number for display, with a precision that suits its size. None becomes "-"."""
    if value is None:
        return "-"
    if value == round(value):
        return f"{value:,.0f}"
    return (
        f"{value:.3f}" if 0.001 <= abs(value) < 100 else f"{value:.2g}" if abs(value) < 1 else f"{value:,.1f}"
    )


def interval(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"[{number(low)}, {number(high)}]"


def p_text(p: float | None) -> str:
    return "-" if p is None else f"{p:.2g}"
