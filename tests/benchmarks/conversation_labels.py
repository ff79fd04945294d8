"""Measures how often 30 labels of whole conversations give an interval that holds the true share."""

from itertools import product

from tests.support.stratified import simulate

TRUTHS = (0.5, 0.7, 0.8, 0.9, 0.95)
# The share of breaks that the judge misses, and the share of kept conversations that it flags.
JUDGES = ((0.1, 0.02), (0.3, 0.05), (0.67, 0.02), (0.2, 0.2))
SIZES = (60, 400)


def main():
    print(f"| Missed, false alarms | Conversations | {' | '.join(map(str, TRUTHS))} |")
    print("|---" * (2 + len(TRUTHS)) + "|")
    found = []
    for (missed, alarms), size in product(JUDGES, SIZES):
        row = [simulate(truth, missed, alarms, size) for truth in TRUTHS]
        cells = " | ".join(f"{100 * covered:.1f}" for covered, _, _ in row)
        print(f"| {missed:.0%}, {alarms:.0%} | {size} | {cells} |")
        found += row
    covered, errors, widths = zip(*found, strict=True)
    print(f"\nMean coverage {sum(covered) / len(covered):.1%}, largest bias {max(map(abs, errors)):.3f}")
    print(f"Mean widths from {min(widths):.2f} to {max(widths):.2f}")


if __name__ == "__main__":
    main()
