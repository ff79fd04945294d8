"""Reads list prices from the file that litellm ships, because importing litellm itself takes seconds."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from identity_eval.models.config import ModelConfig, Price
from identity_eval.models.plain_json import Json, at, count_at, items_at, text_at
from identity_eval.models.types import Completion

_LIST = "model_prices_and_context_window_backup.json"
_RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_READ = (*_RATES.values(), "tiered_pricing", "litellm_provider", "prompt_cache_min_tokens")
# The list names a rate as in input_cost_per_token_above_200k_tokens_priority.
_LONG_PROMPT = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")
_USUAL_SHORTEST_CACHED = 1024
_FREE = Price(input=0, output=0)


def price_of(config: ModelConfig, tokens_in: float = 0, tier: str = "") -> Price:
    """Return the configured price, or else the list price. A part that is unknown is None.

    The list price is for one call with a prompt of this length, on this service tier or else the one asked for.
    """
    if config.price.known:
        return config.price
    if config.embedded or config.provider == "ollama":
        return _FREE
    return _list_price(_entry(config), tokens_in, tier or text_at(config.extra_body, "service_tier"))


def cost_of(config: ModelConfig, completion: Completion) -> float | None:
    """Return what a call cost in US dollars, or None if that is unknown."""
    return completion.cost_at(price_of(config, completion.tokens_in or 0, completion.tier))


def shortest_cached(config: ModelConfig) -> int | None:
    """Return the fewest tokens that the provider caches as a prefix, or None if it is not known to cache."""
    if price_of(config).cached is None:
        return None
    return count_at(_entry(config), "prompt_cache_min_tokens") or _USUAL_SHORTEST_CACHED


def listed_provider(config: ModelConfig) -> str:
    """Return the provider under which the price list has this model. It is empty for one that is not listed."""
    return text_at(_entry(config), "litellm_provider")


def _list_price(entry: Json, tokens_in: float, tier: str) -> Price:
    """Take each rate from the most specific key that the entry has for it."""
    for band in items_at(entry, "tiered_pricing"):
        start = at(band, "range", 0)
        if isinstance(start, int | float) and (tokens_in > start or not start):
            entry = entry | band
    steps = [int(found[1]) for key in entry if (found := _LONG_PROMPT.fullmatch(key))]
    step = max((step for step in steps if tokens_in > step * 1000), default=0)
    long = f"_above_{step}k_tokens" if step else ""
    rates: dict[str, float] = {}
    for ending in ("", f"_{tier}", long or f"_{tier}", f"{long}_{tier}"):
        for part, key in _RATES.items():
            if isinstance(rate := entry.get(key + ending), int | float):
                rates[part] = rate * 1e6
    return Price(**rates)


def _entry(config: ModelConfig) -> Json:
    name, provider = config.name, config.route.provider
    return _table().get(name) or _table().get(name.removeprefix(f"{provider}/")) or {}


@cache
def _table() -> dict[str, Json]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    models = json.loads(Path(spec.origin).with_name(_LIST).read_bytes())
    return {
        name: {key: entry[key] for key in entry if key.startswith(_READ)} for name, entry in models.items()
    }
