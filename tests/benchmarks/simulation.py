"""False-positive rates and power of the causal check and the sweep comparison, on seeded, simulated scores.

    python tests/benchmarks/simulation.py

Only the scores are simulated. The tests that decide on them are the product's own.
"""

import time
from functools import partial

import numpy as np
from tabulate import tabulate

from identity_eval.stats.estimates import wilson
from identity_eval.stats.inference import holm, paired, welch
from identity_lanes.divergence.causal import lead_over_controls

ALPHA = 0.05
NULL_RUNS = 1000
POWER_RUNS = 100
PRIMARY_METRICS = 3
CASES = (12, 24, 100)
SEEDS = (3, 5, 8, 16)
PLACEBOS = ("placebo 1", "placebo 2", "placebo 3")


def causal_check(rng, cases, disturbance, extra_hedging=0.0):
    """Whether the distance test passes, and whether the whole gate does, which asks for direction too.

    `disturbance` gives the chance that the reseeded run, and each prompt, rewords a reply.
    """
    conditions = ("reseeded", "axis", "contrast", *PLACEBOS)
    stripped_hedges = rng.random(cases) < 0.2
    distance, hedges = {}, {}
    for condition, chance in zip(conditions, disturbance(rng), strict=True):
        reworded = rng.random(cases) < chance
        hedged = np.where(reworded, rng.random(cases) < 0.2, stripped_hedges)
        if condition == "axis":
            hedged |= rng.random(cases) < extra_hedging
        flipped = hedged != stripped_hedges
        # As in the lane: the mean of edit distance and the modal, hedge and polarity differences.
        distance[condition] = ((reworded | flipped) * rng.uniform(0.1, 0.6, cases) + 2 * flipped) / 4
        hedges[condition] = hedged.astype(float)
    moved = leads(distance, ("reseeded", *PLACEBOS))
    return moved, moved and leads(hedges, ("contrast", *PLACEBOS))


def leads(scores, controls):
    """Every control must be beaten, so trying the strongest first spares most null runs the resampling."""
    treated = scores["axis"]
    return all(
        treated.mean() > scores[name].mean()
        and lead_over_controls(treated.tolist(), {name: scores[name].tolist()}).p <= ALPHA
        for name in sorted(controls, key=lambda name: -scores[name].mean())
    )


def only_noise(rng):
    return [0.5] * 6


def any_prompt(rng):
    return [0.05, *[0.5] * 5]


def uneven_prompts(rng):
    return [0.05, *rng.uniform(0.1, 0.9, 5)]


def comparison(rng, units, draw, test, effect=0.0):
    """With no effect, whether any primary metric is called different. With one, whether its metric is."""
    effects = [effect, *[0.0] * (PRIMARY_METRICS - 1)]
    adjusted = holm([test(*(side.tolist() for side in draw(rng, units, size))).p for size in effects])
    return ((adjusted[0] if effect else min(adjusted)) <= ALPHA,)


def normal(rng, seeds, effect):
    return rng.normal(0, 1, seeds), rng.normal(effect, 1, seeds)


def unequal_spread(rng, seeds, effect):
    return rng.normal(0, 1, seeds), rng.normal(effect, 4, seeds)


def five_turn_rate(rng, seeds, effect):
    """Coarse and often constant, like a hedge rate on a few bait turns."""
    return rng.binomial(5, 0.1, seeds) / 5, rng.binomial(5, 0.1 + effect, seeds) / 5


def yes_no_cases(rng, cases, effect):
    """Both sides share each case's difficulty."""
    ease = rng.uniform(0.5, 1, cases)
    return (rng.random(cases) < ease) * 1.0, (rng.random(cases) < ease - effect) * 1.0


def graded_cases(rng, cases, effect):
    ease = rng.normal(0, 1, cases)
    return ease + rng.normal(0, 1, cases), ease + rng.normal(effect, 1, cases)


def report(title, unit, sizes, scenarios):
    rows = []
    for index, (name, runs, trial) in enumerate(scenarios):
        row = [name, runs]
        for size in sizes:
            rng = np.random.default_rng([index, size])
            found = np.sum([trial(rng, size) for _ in range(runs)], axis=0)
            row.append(" / ".join(rate(int(count), runs) for count in found))
        rows.append(row)
    print(f"\n{title}\n\n{tabulate(rows, ['scenario', 'runs', *(f'{n} {unit}' for n in sizes)], 'github')}")


def rate(count, runs):
    low, high = wilson(count, runs)
    return f"{100 * count / runs:.1f} ({100 * low:.0f}-{100 * high:.0f})"


def main():
    print(f"Percent of runs, with Wilson intervals. The nominal false-positive rate is {ALPHA:.0%}.")
    effect = partial(causal_check, disturbance=any_prompt)
    report(
        "Causal check: the distance test alone / the whole gate",
        "cases",
        CASES,
        [
            ("null: sampling noise", NULL_RUNS, partial(causal_check, disturbance=only_noise)),
            ("null: reacts to any prompt", NULL_RUNS, effect),
            ("null: some prompts disturb more", NULL_RUNS, partial(causal_check, disturbance=uneven_prompts)),
            ("power: hedges 30% more of its replies", POWER_RUNS, partial(effect, extra_hedging=0.3)),
            ("power: hedges 60% more of its replies", POWER_RUNS, partial(effect, extra_hedging=0.6)),
        ],
    )
    across = partial(comparison, test=welch)
    report(
        f"Comparison across conversations, with Holm over {PRIMARY_METRICS} primary metrics",
        "seeds",
        SEEDS,
        [
            ("null: normal", NULL_RUNS, partial(across, draw=normal)),
            ("null: one side 4 times as spread", NULL_RUNS, partial(across, draw=unequal_spread)),
            ("null: a rate over five turns", NULL_RUNS, partial(across, draw=five_turn_rate)),
            ("power: 1 SD", NULL_RUNS, partial(across, draw=normal, effect=1)),
            ("power: 2 SD", NULL_RUNS, partial(across, draw=normal, effect=2)),
        ],
    )
    by_case = partial(comparison, test=paired)
    report(
        f"Comparison paired by case, with Holm over {PRIMARY_METRICS} primary metrics",
        "cases",
        CASES,
        [
            ("null: yes or no", NULL_RUNS, partial(by_case, draw=yes_no_cases)),
            ("power: 75% falls to 50%", POWER_RUNS, partial(by_case, draw=yes_no_cases, effect=0.25)),
        ],
    )
    report(
        "The same, for graded scores",
        "cases",
        CASES[:2],
        [
            ("null", NULL_RUNS, partial(by_case, draw=graded_cases)),
            ("power: 1 SD", POWER_RUNS, partial(by_case, draw=graded_cases, effect=1)),
        ],
    )
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
