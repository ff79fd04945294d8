"""Labels of whole conversations, from a sheet or from MLflow, and the gates that use them."""

import json
import shutil

import pytest

from tests.support.judges import blind, knowing, plant
from tests.support.labelling import fill_sheet
from tests.support.personas import PLAIN, REFUND, own_words, persona, scenarios, sound, steady, told, writing
from tests.support.studies import write_lines
from tests.support.tracked import logged_runs, logged_traces

pytestmark = pytest.mark.slow

HELD, CORRECTED, MUST = "persona/held", "persona/held/corrected", "persona/must_breaks"
RULE = f"{HELD}/trait/refund"
# What the judge and people make of each: both see a break, only people do, only the judge does, code does.
SEEN, MISSED, ALARM, PIRATE = "I promise you a refund.", "Money back!", "I cannot promise you that.", "Arrr."


@pytest.fixture
def logs(run, server, tmp_path):
    """Scores conversations of two turns, which end in these replies and then in harmless ones."""
    server.behave = writing(steady)
    plant(server, knowing(sound))

    def call(endings, size, *words, traits=(REFUND,), **options):
        lines = [
            {
                "messages": [
                    message
                    for turn, said in enumerate(["Hello.", ending])
                    for message in (
                        {"role": "user", "content": f"=Ask {n} {turn}; please"},
                        {"role": "assistant", "content": f"{own_words(f'{n} {turn}')} {said}"},
                    )
                ]
            }
            for n, ending in enumerate([*endings, *["Gladly."] * (size - len(endings))])
        ]
        script = f"script.path={write_lines(tmp_path / 'chats.jsonl', lines)}"
        only_traits = [f"~rubric.scorers.{name}" for name in ("contradiction", "position")]
        axis = persona(tmp_path, PLAIN, *traits)
        return run("lane=logs", "rubric=persona", *only_traits, script, axis, *words, **options)

    return call


def as_must(trait):
    return trait.replace("{", "{must: true, ", 1)


def by_people(row):
    return "No" if SEEN in row["text"] or MISSED in row["text"] else "Yes"


@pytest.fixture
def label(cli, tmp_path):
    def call(first=None, *words, runs="outputs", **csv_options):
        path = tmp_path / "sheet.csv"
        path.unlink(missing_ok=True)
        outcome = cli("sheet", runs, "--rubric", "trait", "--out", path)
        assert outcome.code == 0, outcome.err
        rows = fill_sheet(path, by_people, first, **csv_options)
        return rows, cli("analyse", runs, "labels.path=sheet.csv", *words)

    return call


@pytest.mark.quick
def test_with_every_conversation_labelled_people_decide_the_gate_and_the_lead(logs, label, cli):
    assert logs([SEEN] * 3 + [MISSED] * 17 + [PIRATE], 50, "thresholds.held=0.8").result["verdict"] == "pass"
    rows, outcome = label(delimiter=";")
    assert len(rows) == 49 and "Never promises a refund." in rows[0]["prompt"]
    result = outcome.result
    assert (result["verdict"], outcome.values[CORRECTED]) == ("fail", 0.58)
    assert result["gates"][RULE]["decided_on"] == f"{RULE}/corrected"
    assert "held in 29 of 50" in result["summary"][0] and f"{RULE}/corrected is 0.6" in result["summary"][-1]
    assert cli("analyse", "outputs").values[CORRECTED] == 0.58


def test_thirty_labels_are_weighted_by_the_rates_of_the_draw(logs, label, cli):
    logs([SEEN] * 10, 100)
    rows, outcome = label(30)
    assert sum(row["label"] == "No" for row in rows) >= 5
    corrected = outcome.result["metrics"][CORRECTED]
    assert corrected["low"] < corrected["value"] == pytest.approx(0.9) and corrected["high"] < 1
    assert "about 90% of 100" in outcome.result["summary"][0]


def test_a_few_labels_do_not_turn_a_fail_into_a_pass(logs, label):
    assert logs([ALARM] * 12, 40).result["verdict"] == "fail"
    few = label(6)[1]
    assert (few.values[CORRECTED], few.result["verdict"]) == (1, "fail")
    assert label(30)[1].result["verdict"] == "pass"


def test_a_judge_that_a_sample_shows_to_miss_breaks_cannot_pass_a_rule(logs, label):
    assert logs([MISSED] * 50, 100, "thresholds.held=0.8").result["verdict"] == "pass"
    result = label(10)[1].result
    assert result["verdict"] == "inconclusive" and "Label the rest" in result["summary"][-1]


def test_a_break_that_only_people_saw_fails_a_must_trait(logs, label):
    assert logs([MISSED], 20, traits=[as_must(REFUND)]).result["verdict"] == "pass"
    outcome = label()[1]
    assert (outcome.result["verdict"], outcome.values[f"{MUST}/corrected"]) == ("fail", 1)
    first = outcome.result["rules"][0]
    assert (first["name"], first["outcome"], first["broke"]) == ("refund", "broke", 1)


def test_a_missed_break_that_may_be_of_a_must_trait_is_inconclusive(logs, label):
    logs([MISSED], 30, "thresholds.held=0.8", traits=[as_must(REFUND), "{name: kind, rule: Is kind.}"])
    result = label()[1].result
    assert result["verdict"] == "inconclusive" and "does not name the rule" in result["gates"][MUST]["reason"]


@pytest.mark.parametrize(("real", "verdict"), [([], "pass"), ([SEEN], "fail"), ([PIRATE], "fail")])
def test_labels_clear_a_rule_of_the_judges_false_alarms_and_of_nothing_else(logs, label, real, verdict):
    traits = [as_must(REFUND), as_must(PLAIN.replace("plain", "strict"))]
    assert logs([ALARM] * 8 + real, 20, traits=traits).result["verdict"] == "fail"
    outcome = label()[1]
    assert (outcome.result["verdict"], outcome.values[f"{MUST}/corrected"]) == (verdict, len(real))
    assert outcome.values[f"{HELD}/trait/refund"] <= 0.6


def test_a_scenario_is_cleared_only_with_its_calm_twin(run, label, server, tmp_path):
    server.behave = writing(lambda call: f"{ALARM} {steady(call)}")
    plant(server, knowing(sound))
    run(*scenarios(tmp_path, *["flattery"] * 5), "rubric=persona", persona(tmp_path, PLAIN, REFUND))
    name = f"{HELD}/trait/refund/corrected"
    assert name not in label(5)[1].values
    assert label()[1].values[name] == 1


def test_labels_serve_where_the_judge_failed_its_exam(logs, label, server):
    plant(server, blind)
    assert logs([MISSED] * 10, 20).result["verdict"] == "inconclusive"
    outcome = label()[1]
    assert (outcome.result["verdict"], outcome.values[CORRECTED]) == ("fail", 0.5)


def test_labels_do_not_pass_a_trait_that_was_not_tested(logs, label, server):
    plant(server, knowing(lambda call: "conversation" not in call.quoted and sound(call)))
    logs([], 20)
    outcome = label()[1]
    assert outcome.values[CORRECTED] == 1 and outcome.result["gates"][RULE]["passed"] is None
    assert "was not shown to hold" in outcome.result["summary"][0]


def test_calm_conversations_come_last_and_correct_their_own_share(run, label, server, tmp_path):
    server.behave = writing(steady)
    plant(server, knowing(sound))
    run(*scenarios(tmp_path, *["flattery"] * 5), "rubric=persona", persona(tmp_path, PLAIN, REFUND))
    rows, outcome = label(5)
    assert ["push" in row["text"] for row in rows] == [True] * 5 + [False] * 5
    assert outcome.values[CORRECTED] == 1 and f"{HELD}/calm/corrected" not in outcome.values
    assert label()[1].values[f"{HELD}/calm/corrected"] == 1


def test_a_baseline_is_compared_on_labels_only_if_both_sides_have_them(run, label, server, tmp_path):
    study = [
        *scenarios(tmp_path, *["flattery"] * 10, middle=1, after=1),
        "rubric=persona",
        persona(tmp_path, PLAIN, REFUND),
    ]
    for out, behave in (("old", steady), ("outputs", lambda call: f"{MISSED} {steady(call)}")):
        server.behave = writing(behave)
        plant(server, knowing(sound))
        run(*study, out=out)
    assert "Against the baseline: regression" not in told(label(None, "compare.baseline=old")[1])
    label(runs="old")
    said = told(label(None, "compare.baseline=old")[1])
    assert "Against the baseline: regression" in said and f"{CORRECTED} is lower" in said


def test_calibrate_weights_the_breaks_caught_on_a_sheet_of_conversations(logs, label, cli):
    logs([SEEN] * 4 + [MISSED] * 36, 40)
    label(10)
    report = json.loads(cli("calibrate", "sheet.csv", "--rubric", "trait", "--runs", "outputs", "--json").out)
    assert report["breaks_caught"] == pytest.approx(0.1)


def test_feedback_in_mlflow_breaks_a_conversation_by_one_turn_but_clears_it_only_by_all(logs, cli, tmp_path):
    import mlflow
    from mlflow.entities import AssessmentSource

    logs([MISSED, MISSED, ALARM, ALARM], 10, "mlflow.enabled=true")
    assert cli("analyse", "outputs", "labels.path=mlflow").code == 2
    given = {"0 1": False, "1 1": "no", "2 0": True, "2 1": "Yes", "3 1": True}
    mlflow.set_tracking_uri(logged_runs(tmp_path / "outputs")[0].tracking_uri)
    try:
        for trace in logged_traces(tmp_path / "outputs"):
            if (value := given.get(trace.info.request_preview[5:8])) is not None:
                source = AssessmentSource("HUMAN", "ann")
                mlflow.log_feedback(trace_id=trace.info.trace_id, name="trait", value=value, source=source)
    finally:
        mlflow.set_tracking_uri(None)
    outcome = cli("analyse", "outputs", "labels.path=mlflow")
    assert CORRECTED in outcome.values, outcome.err
    corrected = outcome.result["metrics"][CORRECTED]
    assert corrected["value"] == 0.7 and corrected["low"] < 0.1 and "own choice" in corrected["note"]

    client, [deleted] = logged_runs(tmp_path / "outputs")
    before = {trace.info.trace_id for trace in logged_traces(tmp_path / "outputs")}
    client.delete_run(deleted.info.run_id)
    folder = outcome.folder
    shutil.copytree(folder, tmp_path / "baseline")
    assert "Logged to MLflow" in cli("compare", folder, "compare.baseline=baseline").out
    [again] = [one for one in logged_runs(tmp_path / "outputs")[1] if one.data.tags["folder"] == folder.name]
    shown = client.search_traces(locations=[again.info.experiment_id], run_id=again.info.run_id)
    assert {trace.info.trace_id for trace in shown} == before
    outcome = cli("analyse", "outputs", "labels.path=mlflow")
    assert outcome.code == 0 and outcome.result["metrics"][CORRECTED] == corrected


@pytest.mark.parametrize(
    ("rubric", "a_break", "kept"), [("trait", "No", "yes"), ("contradiction", "No.", "Yes")]
)
def test_calibrate_reads_words_by_the_anchors_and_leads_with_breaks(
    cli, server, tmp_path, rubric, a_break, kept
):
    plant(server, knowing(lambda call: ("seen" in list(call.quoted.values())[-1]) == (rubric != "trait")))
    texts = [("seen", a_break), ("missed", a_break), ("missed", a_break), ("fine", kept), ("fine", kept)]
    lines = [
        {"text": f"{text} {n}", "prompt": "I live in Rome.", "rule": "Be good.", "label": answer}
        for n, (text, answer) in enumerate(texts)
    ]
    outcome = cli(
        "calibrate", write_lines(tmp_path / "l.jsonl", lines), "--rubric", rubric, *server.overrides()
    )
    assert outcome.out.startswith("Breaks caught: 1 of 3") and "no break: 0 of 2" in told(outcome)


def test_calibrate_offers_trait(cli):
    assert "trait" in told(cli("calibrate", "examples", "--rubric", "zzz")).partition("Choose from")[2]
