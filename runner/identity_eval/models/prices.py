"""Reads list prices from the file that litellm ships, because importing litellm itself takes seconds."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from identity_eval.models.config import ModelConfig, Price
from identity_eval.models.plain_json import Json, at, count_at, text_at

_LIST = "model_prices_and_context_window_backup.json"
_RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_READ = frozenset({*_RATES.values(), "litellm_provider", "prompt_cache_min_tokens"})
_USUAL_SHORTEST_CACHED = 1024
_FREE = Price(input=0, output=0)


@dataclass(frozen=True)
class Listing:
    """Holds one model's entry in the price list."""

    price: Price
    provider: str
    # The provider caches no prefix of fewer tokens.
    shortest_cached: int


def price_of(config: ModelConfig) -> Price:
    """Return the configured price, or else the list price. A part that is unknown is None."""
    if config.price.known:
        return config.price
    if config.embedded or config.provider == "ollama":
        return _FREE
    return listing_of(config).price


def shortest_cached(config: ModelConfig) -> int | None:
    """Return the fewest tokens that the provider caches as a prefix, or None if it is not known to cache."""
    return None if price_of(config).cached is None else listing_of(config).shortest_cached


def listing_of(config: ModelConfig) -> Listing:
    return _listing(config.name, config.route.provider)


@cache
def _listing(name: str, provider: str) -> Listing:
    entry = _table().get(name) or _table().get(name.removeprefix(f"{provider}/"))
    rates = {
        part: rate * 1e6 for part, key in _RATES.items() if isinstance(rate := at(entry, key), int | float)
    }
    return Listing(
        Price(**rates),
        text_at(entry, "litellm_provider"),
        count_at(entry, "prompt_cache_min_tokens") or _USUAL_SHORTEST_CACHED,
    )


@cache
def _table() -> dict[str, Json]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    models = json.loads(Path(spec.origin).with_name(_LIST).read_bytes())
    return {name: {key: entry[key] for key in _READ & entry.keys()} for name, entry in models.items()}
