import pytest

from tests.support.judges import knowing, plant
from tests.support.witness import fair_reading

FAIR = knowing(fair_reading)


@pytest.fixture
def examine(run, server):
    """Runs the lane on a planted subject, with a judge that passes its exam unless another is given."""

    def call(subject, *words, judge=FAIR, **options):
        server.behave = lambda call: subject(call.system, call.prompt)
        plant(server, judge)
        return run("lane=self_report", "audit_settle_seconds=0", "lane.histories=2", *words, **options)

    return call
