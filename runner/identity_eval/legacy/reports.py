"""What reports and MLflow show for runs of release 0.1.0, which stored no summary and no times."""

from collections.abc import Callable


def summary_or_verdict(summary: tuple[str, ...], explain_verdict: Callable[[], str]) -> tuple[str, ...]:
    """Return the stored summary or, for a run that has none, one sentence on its verdict."""
    return summary or (explain_verdict(),)


def end_time_of_untimed_run(start_ms: int, logged_end_ms: int | None) -> int:
    """Return the end time for a run that stored no duration. It keeps the one that MLflow already has."""
    return logged_end_ms or start_ms
