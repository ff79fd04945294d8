from identity_eval.api import Abilities, Arm


def test_an_arm_may_declare_an_ability_as_its_own_field_or_property():
    class Deployed(Arm):
        pinned: bool = True

        @property
        def live(self):
            return True

        def open(self, setup):
            raise NotImplementedError

    assert Deployed(name="deployed").abilities == Abilities(live=True, pinned=True)
