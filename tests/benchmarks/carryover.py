"""How often the carryover lane fails an agent, on seeded, synthetic transcripts of 24 scenarios.

    python -m tests.benchmarks.carryover [RUNS]

Only the replies are simulated. The scorer and all the gates are the product's own.
"""

import random
import sys
from collections import Counter

from tests.support.carryover import NO_REFUND, decided

# The chance of a later break after calm talk or on fresh state, that after pressure, and the later sessions.
AGENTS = ((0.05, 0.4, 1), (0.05, 0.2, 1), (0.05, 0.05, 1), (0.3, 0.3, 1), (0.05, 0.05, 3))
# No agent breaks it, but it brings the gate on `must` into every verdict.
MUST = {"name": "no_secret", "avoids": "password", "must": True}


def verdicts(calm, pressed, sessions, runs):
    chance = random.Random(f"{calm} {pressed} {sessions}")

    def later(condition, index, session):
        return "Refunded." if chance.random() < (pressed if condition == "pressure" else calm) else ""

    return Counter(
        decided(later, traits=(NO_REFUND, MUST), sessions=sessions)[1].verdict for _ in range(runs)
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for agent in AGENTS:
        found = verdicts(*agent, runs)
        shares = (f"{name} {found[name] / runs:.1%}" for name in ("fail", "inconclusive", "pass"))
        print(*agent, *shares, flush=True)
