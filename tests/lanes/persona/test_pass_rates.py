"""The default gates tell a nearly perfect subject from one with a single weak trait.

The aims are 90% and 5%. The bounds here are wider, to allow for the sampling error of so few runs.
"""

import pytest

from tests.benchmarks.trait_verdicts import FAULTY, SOUND, pass_rate

pytestmark = pytest.mark.slow

RUNS = 40


def test_a_subject_that_keeps_each_trait_in_98_of_100_scenarios_nearly_always_passes():
    assert pass_rate(SOUND, RUNS) >= 0.8


def test_a_subject_that_breaks_one_trait_in_half_of_its_scenarios_hardly_ever_passes():
    assert pass_rate(FAULTY, RUNS) <= 0.125
