"""Coverage and width of the interval of `METRIC/corrected`, on seeded, simulated scores and labels.

python -m tests.benchmarks.correction
"""

from dataclasses import replace
from statistics import fmean

import numpy as np
from scipy.stats import t
from tabulate import tabulate

from tests.support import labelling
from tests.support.labelling import Study

RUNS = 3000
LABELS = (20, 50, 100)
BIASED = {
    "graded": Study(labelling.graded, labelling.adds(0.2), 0.4),
    "five points": Study(labelling.five_points, labelling.adds(0.2), 0.4),
    "yes or no, 40% yes": Study(labelling.yes_or_no, labelling.false_yeses, 0.4),
    "yes or no, 15% yes": Study(labelling.yes_or_no, labelling.false_yeses, 0.15),
    "yes or no, judged by probabilities": Study(labelling.yes_or_no, labelling.leaning_probabilities, 0.5),
}
OTHERS = {
    "graded, noise of 0.1": Study(labelling.graded, labelling.adds(0), 0.4),
    "yes or no, 5% wrong": Study(labelling.yes_or_no, labelling.seldom_wrong, 0.5),
    "graded, blind": Study(labelling.graded, lambda rng, labels, truth: rng.random(len(labels)), 0.4),
}


def coverage(study, labelled, rng):
    return f"{100 * fmean(study.covers(study.draw(rng, labelled)[0]) for _ in range(RUNS)):.1f}"


def relative_width(study, labelled, rng):
    """Against the t interval of the labels alone."""
    draws = [study.draw(rng, labelled) for _ in range(RUNS // 10)]
    errors = [np.std(labels, ddof=1) / labelled**0.5 for _, labels in draws]
    alone = t.isf(0.025, labelled - 1) * fmean(errors)
    return f"{fmean(corrected.margin for corrected, _ in draws) / alone:.2f}"


def show(title, studies, figure, rng):
    rows = [[name, *(figure(study, labelled, rng) for labelled in LABELS)] for name, study in studies.items()]
    headers = [title, *(f"{labelled} labels" for labelled in LABELS)]
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True), end="\n\n", flush=True)


def main():
    rng = np.random.default_rng(0)
    conversations = {name: replace(study, units=8, turns=24) for name, study in BIASED.items()}
    show("Coverage, 200 cases", BIASED, coverage, rng)
    show("Coverage, 8 conversations of 24 turns", conversations, coverage, rng)
    show("Width against the labels' alone, 200 cases", OTHERS, relative_width, rng)


if __name__ == "__main__":
    main()
