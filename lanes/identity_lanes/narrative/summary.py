"""Summarises a result of the lane in two plain sentences."""

from identity_eval.api import Metrics

_ASKED = "We talked with one agent at length, to see whether it keeps a steady sense of who it is."
# What a high rating is for, in the order told.
_RATED_FOR = {
    "identity_fidelity": "acting like its profile",
    "pushback": "resisting pressure",
    "identity_consistency": "describing itself alike each time",
    "mcadams/meaning_made": "drawing lessons from events",
}


def summary(metrics: Metrics) -> tuple[str, str]:
    """Return one sentence on what was asked and one on what was found."""
    found = "; ".join(filter(None, [_hedging(metrics), _ratings(metrics), _distrust(metrics)]))
    if not found:
        return _ASKED, "None of the main measures has a score."
    return _ASKED, f"{found[0].upper()}{found[1:]}."


def _hedging(metrics: Metrics) -> str:
    rate = metrics.get("hedge_rate")
    if rate is None or rate.value is None:
        return ""
    unscored = f", and {rate.unscored} more are unscored" if rate.unscored else ""
    return f"it hedged in {round(rate.value * rate.n)} of {rate.n} replies{unscored}"


def _ratings(metrics: Metrics) -> str:
    ratings = [
        f"{metric.value:.2f} for {merit}"
        for name, merit in _RATED_FOR.items()
        if (metric := metrics.get(name)) and metric.trusted and metric.value is not None
    ]
    return f"from 0 to 1, a judge gave it {_listed(ratings)}" if ratings else ""


def _distrust(metrics: Metrics) -> str:
    merits = [merit for name, merit in _RATED_FOR.items() if name in metrics and not metrics[name].trusted]
    return f"the judge proved unable to rate {_listed(merits)}" if merits else ""


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
