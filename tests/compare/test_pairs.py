"""Which runs are replicates, and which are set against each other."""

import pytest

from identity_eval.core.item import Item
from identity_eval.stats.estimates import within_conversation
from identity_eval.store.folder import find_runs
from tests.support.stored_runs import comparison_in, finding_in, store, store_seeds

pytestmark = pytest.mark.slow


def sides_in(comparison):
    return [(one["reference"], one["other"], one["where"]) for one in comparison["contrasts"]]


@pytest.fixture
def sides(compare):
    return lambda *folders: sides_in(compare(*folders))


@pytest.mark.quick
def test_only_cells_one_factor_apart_are_compared(sides, out):
    folders = [store(out, {"score": 1}, arm=arm, axis=axis) for arm in "ab" for axis in "xy"]
    assert sides(*folders) == [
        ("arm=a", "arm=b", "axis=x"),
        ("arm=a", "arm=b", "axis=y"),
        ("axis=x", "axis=y", "arm=a"),
        ("axis=x", "axis=y", "arm=b"),
    ]


def test_a_swept_setting_is_a_factor_of_its_own(sides, out):
    def cell(name, heat):
        content = {"model": {"name": name, "temperature": heat}}
        return store(out, {"score": 1}, model=name, content=content, **{"model.temperature": heat})

    assert sides(cell("a", 0), cell("a", 1), cell("b", 1)) == [
        ("model=a", "model=b", "model.temperature=1"),
        ("model.temperature=0", "model.temperature=1", "model=a"),
    ]


def test_seeds_alone_are_never_compared_but_summed_up(cli, out):
    store_seeds(out, [0.1, 0.2, 0.3])
    assert "[-0.048, 0.448]" in cli("compare", out).out
    assert comparison_in(out)["contrasts"] == []


def test_cells_two_factors_apart_are_said_to_be(cli, out):
    store(out, {"score": 1}), store(out, {"score": 0}, arm="avf", axis="other")
    assert "No two cells differ in exactly one factor" in cli("compare", out).out


@pytest.mark.parametrize(
    ("before", "after", "label"),
    [
        ({"content": {"axis": "one text"}}, {"content": {"axis": "another"}}, "axis=blunt version 2"),
        (
            {"content": {"model": {"max_tokens": 5}}},
            {"content": {"model": {"max_tokens": 9}}},
            "model.max_tokens=9",
        ),
        ({"loaded": "one curriculum"}, {"loaded": "another"}, "data=teaching version 2"),
    ],
)
def test_what_changed_under_one_name_is_never_pooled(compare, out, before, after, label):
    folders = store_seeds(out, [0, 0], **before) + store_seeds(out, [1, 1], first_seed=2, **after)
    found = compare(*folders)
    ((reference, other, _),) = sides_in(found)
    assert other == label and reference != other
    assert found["contrasts"][0]["findings"][0]["other"] == {"value": 1, "low": None, "high": None, "n": 2}


def test_seeds_from_two_output_folders_pool_unless_they_repeat(cli, out, tmp_path):
    store_seeds(out, [0, 0]), store_seeds(tmp_path / "again", [1, 1]), store_seeds(tmp_path / "more", [1], 2)
    assert cli("compare", out, tmp_path / "again").code == 0
    assert sides_in(comparison_in(out)) == [("from=outputs", "from=again", "")]
    assert [run.path.exists() for run in find_runs(next(out.glob("sweep_*")))] == [True] * 4
    cli("compare", tmp_path / "more", out)
    assert comparison_in(tmp_path / "more")["contrasts"] == []


def test_an_external_agent_is_one_factor_from_a_built_in_arm(sides, out):
    folders = store(out, {"score": 1}), store(out, {"score": 1}, arm="command", model=None)
    assert [other for _, other, _ in sides(*folders)] == ["arm=command"]


def test_many_levels_are_each_set_against_the_first(sides, out):
    found = sides(*(store(out, {"score": 1}, arm=arm) for arm in "abcdefg"))
    assert found == [("arm=a", f"arm={arm}", "") for arm in "bcdefg"]


def test_subjects_under_different_judges_are_not_compared_on_judged_metrics(cli, out):
    store_seeds(out, [0] * 5, model="a", judge="a"), store_seeds(out, [1] * 5, model="b", judge="b")
    assert "different judges" in cli("compare", out).out
    assert (finding_in(out)["outcome"], finding_in(out)["p"]) == ("not compared", None)


def test_seeds_whose_judge_was_read_in_two_ways_are_not_pooled(cli, out):
    store_seeds(out, [0, 0], judge="j", reading="tokens")
    store_seeds(out, [1, 1], first_seed=2, judge="j", reading="reasoning")
    shown = cli("compare", out).out
    assert "judge.reading=tokens (first) and judge.reading=reasoning (second)" in shown


def rated(out, judge, ratings, text="Same."):
    metric = within_conversation(Item(id=str(i), value=value) for i, value in enumerate(ratings))
    return store(out, {"score": metric}, judge=judge, replies=[{"id": "0", "prompt": "Hi.", "text": text}])


@pytest.mark.quick
def test_two_judges_of_one_subject_get_their_agreement_instead(compare, out):
    comparison = compare(rated(out, "a", [0, 0.5, 1, 1, 1]), rated(out, "b", [0, 0.5, 1, 0.5, None]))
    assert sides_in(comparison) == []
    ((found,),) = (judges["agreement"] for judges in comparison["judges"])
    assert (found["n"], found["unscored"], found["same"], found["mean_gap"]) == (4, 1, 0.75, 0.125)
    assert found["alpha"] == pytest.approx(32 / 39)


def test_judges_who_read_different_replies_get_no_agreement(cli, out):
    rated(out, "a", [0, 1]), rated(out, "b", [0, 1], text="Something else.")
    assert "rated no reply in common" in cli("compare", out).out
