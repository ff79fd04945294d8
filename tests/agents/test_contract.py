import pytest

from identity_eval.agents.contract import Arm
from identity_eval.core.errors import InputError


def test_an_ability_that_the_runner_would_not_see_is_refused():
    with pytest.raises(InputError, match=r"Deployed.live would be ignored.*Abilities\(live=\.\.\.\)"):

        class Deployed(Arm):
            @property
            def live(self):
                return True
