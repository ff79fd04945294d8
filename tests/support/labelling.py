"""Simulated judges, and people who label a part of what they judged."""

import csv
from dataclasses import dataclass

import numpy as np

from identity_eval.stats.correction import ScoredItem, prediction_powered


def fill_sheet(path, label, first=None, **csv_options):
    """Labels the first rows by a function of the row, and returns all rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[:first]:
        row["label"] = label(row)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **csv_options)
        writer.writeheader()
        writer.writerows(rows)
    return rows


def graded(rng, means):
    return rng.beta(4 * means, 4 * (1 - means))


def five_points(rng, means):
    return rng.binomial(4, means) / 4


def yes_or_no(rng, means):
    return rng.binomial(1, means).astype(float)


def adds(bias):
    return lambda rng, labels, truth: np.clip(labels + bias + rng.normal(0, 0.1, len(labels)), 0, 1)


def false_yeses(rng, labels, truth):
    """Says yes 0.2 more often than people do."""
    return np.maximum(labels, rng.random(len(labels)) < 0.2 / (1 - truth))


def leaning_probabilities(rng, labels, truth):
    """About 0.45 for a no and 0.95 for a yes, which is 0.2 too high where half are yes."""
    return np.clip(0.45 + 0.5 * labels + rng.normal(0, 0.12, len(labels)), 0, 1)


def seldom_wrong(rng, labels, truth):
    return np.where(rng.random(len(labels)) < 0.05, 1 - labels, labels)


@dataclass(frozen=True)
class Study:
    """`units` independent units of `turns` items each. Units of several turns differ in their means."""

    people: object
    judge: object
    truth: float
    units: int = 200
    turns: int = 1

    def draw(self, rng, labelled):
        """The corrected estimate, and the labels that went into it."""
        means = self.truth + rng.uniform(-0.14, 0.14, self.units) * (self.turns > 1)
        labels = self.people(rng, np.repeat(means, self.turns))
        scores = self.judge(rng, labels, self.truth).tolist()
        chosen = {
            int(index): float(labels[index]) for index in rng.choice(len(labels), labelled, replace=False)
        }
        judged = [ScoredItem(i // self.turns, score, chosen.get(i)) for i, score in enumerate(scores)]
        return prediction_powered(judged), list(chosen.values())

    def covers(self, estimate):
        return abs(estimate.value - self.truth) <= (estimate.margin or 0)
