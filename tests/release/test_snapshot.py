"""No scorer version, fingerprint or prompt changes unless the snapshot changes with it."""

import pytest

from tests.release import snapshot
from tests.release.reading import read_json

_QUICK = ("lane=divergence", "lane=narrative", "arm=avf", "arm=memory")
_ADVICE = (
    "If this is meant, run `make snapshot`. Where only calls differ, old runs would be reused: raise the "
    "scorer's version, or put the lane's wording in `Plan.materials`."
)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in _QUICK else pytest.mark.slow) for name in snapshot.COMMANDS],
)
def test_a_command_matches_the_snapshot(name, server):
    assert snapshot.take(snapshot.COMMANDS[name], server) == read_json(snapshot.PATH).get(name), _ADVICE


def test_nothing_in_the_snapshot_has_stopped_shipping():
    assert read_json(snapshot.PATH).keys() == snapshot.COMMANDS.keys(), _ADVICE
