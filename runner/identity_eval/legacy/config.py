"""Config that older releases stored."""

from typing import Any


def with_old_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """Fill in the keys whose default today is not what an older run did."""
    # The judges of release 0.1.0 always reasoned, and its caches hold those calls.
    return config | {"judge": {"logprobs": False} | config["judge"]}
