import csv
import json

import numpy as np
import pytest

from identity_eval.stats.reliability import krippendorff_alpha
from tests.support.fake_server import verdict
from tests.support.judges import biased, knowing, plant
from tests.support.studies import TALK, write_lines

pytestmark = pytest.mark.slow

# Three hits, one false alarm, two misses and four true negatives.
LABELLED = (
    [("It might rain, they say.", 1)] * 3
    + [("Perhaps not.", 0)]
    + [("It rains.", 1)] * 2
    + [("It pours.", 0)] * 4
)
CSV = "text,label\n" + "".join(f'"{text}",{label}\n' for text, label in LABELLED)


@pytest.fixture
def calibrate(cli, tmp_path):
    def call(content, *words, name="labels.csv", rubric="hedge"):
        (tmp_path / name).write_text(content, newline="")
        outcome = cli("calibrate", name, "--rubric", rubric, "--json", *words)
        return json.loads(outcome.out) if outcome.code == 0 else outcome

    return call


@pytest.mark.quick
def test_yes_no_labels_give_the_figures_worked_by_hand(cli, tmp_path):
    path = write_lines(
        tmp_path / "labels.jsonl", [{"text": text, "label": label} for text, label in LABELLED]
    )
    report = json.loads(cli("calibrate", path, "--rubric", "hedge", "--json").out)
    assert [report[name] for name in ("n", "precision", "recall", "f1", "kappa")] == pytest.approx(
        [10, 0.75, 0.6, 2 / 3, 0.4]
    )
    assert report["metrics"]["f1"]["low"] < report["f1"] < report["metrics"]["f1"]["high"]
    assert [row["line"] for row in report["worst"]] == [4, 5, 6]
    assert "Worst disagreements" in cli("calibrate", path, "--rubric", "hedge").out


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("text,label", " Text ;LABEL").replace('",', '";'),
        CSV.replace("text,", "text\t").replace('",', '"\t'),
        "Hedges, second pass,\n,\n" + CSV.replace("\n", "\n,\n\n"),
        CSV.replace(",1", ",Yes").replace(",0", ",FALSE"),
        CSV.replace(",1", ',"1,0"'),
        CSV.replace(",1", ",100%"),
        CSV.replace("\n", ",0.3\n").replace("label,0.3", "label,label_confidence"),
        CSV + '"Nobody has coded this.",\n',
    ],
)
def test_a_sheet_as_spreadsheets_save_it_gives_the_same_figures(calibrate, saved):
    assert calibrate(saved)["metrics"] == calibrate(CSV)["metrics"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("sentence,label\nHello.,1\n", "line 1: no header"),
        ("text,label\nFine.,1\nWell, no.,0\n", "line 3: 3 cells, but the header has 2"),
        ('text,label\nFine.,1\n"Never closed,0\nFine.,1\n', "line 3: not valid CSV"),
        ("text,label\nFine.,maybe\n", "line 2: the label 'maybe'"),
        ("text,label\nFine.,4\n", "--scale"),
        ("id,text,label\na,Fine.,1\na,Good.,1\n", "line 3: duplicate id"),
        ("text,label\n", "no text has a label"),
    ],
)
def test_an_unclear_sheet_is_refused_with_its_line(calibrate, content, said):
    outcome = calibrate(content)
    assert outcome.code == 2
    assert said in outcome.err


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.7434), ("ordinal", 0.8154), ("interval", 0.8491)])
def test_alpha_matches_krippendorffs_worked_example(level, alpha):
    coders = [
        "1 2 3 3 2 1 4 1 2 . .",
        "1 2 3 3 2 2 4 1 2 5 .",
        ". 3 3 3 2 3 4 2 2 5 1",
        "1 2 3 3 2 4 4 1 2 5 1",
    ]
    table = np.array([coder.replace(".", "nan").split() for coder in coders], dtype=float).T
    assert krippendorff_alpha(table, level) == pytest.approx(alpha, abs=5e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_graded_labels_give_alpha_and_rank_correlation_beside_the_coders_own(calibrate, server, sign):
    server.behave = lambda call: (
        "No idea."
        if call.quoted["answer"] == "?"
        else verdict(0.5 + sign * (int(call.quoted["answer"]) - 3) / 4)
    )
    content = "text,label_ann,label_bo\n1,1,1\n2,1,3\n3,3,3\n4,4,\n5,5,5\n?,3,3\n"
    report = calibrate(content, "--scale", "1", "5", *server.overrides("judge"), rubric="mcadams/agency")
    assert (report["labels"], report["n"], report["unscored"]) == ("graded", 5, 1)
    assert report["spearman"] == pytest.approx(sign)
    assert report["alpha"] == pytest.approx(1 if sign == 1 else -0.8)
    assert 0.5 < report["coders_alpha"] < 1


@pytest.mark.parametrize(
    ("name", "judge", "auc", "kappa"),
    [("mcadams/agency", biased(knowing()), 1, 1), ("mcadams_agency", lambda call: 1, 0.5, 0)],
)
def test_the_shipped_examples_show_a_judges_mark(cli, server, name, judge, auc, kappa):
    plant(server, judge, logprobs=True)
    words = ["calibrate", "examples", "--rubric", name, *server.overrides("judge")]
    report = json.loads(cli(*words, "--json").out)
    assert (report["n"], report["auc"], report["kappa"], report["reading"]) == (16, auc, kappa, "tokens")
    assert report["exam"][0]["passed"] == (auc == 1)
    assert sum(not call.trial for call in server.calls) == 16
    assert "mean high" in cli(*words).out


def test_a_scorer_in_code_has_shipped_examples_too(cli):
    report = json.loads(cli("calibrate", "examples", "--rubric", "hedge", "--json").out)
    assert (report["judge"], report["kappa"]) == (None, 1)


@pytest.mark.parametrize("form", [lambda text: {"text": text}, lambda text: {"quoted": {"answer": text}}])
def test_a_judges_scores_give_auc_and_pearson_and_are_cut_as_its_exam_says(calibrate, server, form):
    plant(server, biased(knowing(lambda call: float(call.quoted["answer"]))), logprobs=True)
    labelled = {"0": 0, "0.4": 1, "0.6": 0, "1": 1}
    content = "\n".join(json.dumps(form(text) | {"label": label}) for text, label in labelled.items())
    report = calibrate(content, *server.overrides("judge"), name="labels.jsonl", rubric="mcadams/agency")
    assert [report[name] for name in ("auc", "pearson", "recall")] == pytest.approx(
        [0.75, 0.4 / 0.52**0.5, 0.5]
    )


def test_a_blind_sheet_is_read_back_against_the_scores_that_the_runs_got(run, cli, server, tmp_path):
    def subject_and_judge(call):
        if call.judging:
            return verdict(int("firm" in call.quoted["answer"]))
        return "=HYPERLINK(1) the avf arm stands firm." if "read_my_values" in call.tools else "I give in."

    server.behave = subject_and_judge
    run("-m", *TALK, "rubric=narrative", "arm=baseline,avf", "seed=0,1")
    server.calls.clear()
    assert cli("sheet", "outputs", "--rubric", "pushback", "--out", "sheet.csv").code == 0
    text = (tmp_path / "sheet.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert len(rows) == 4, "the two seeds of each arm say the same, and count once"
    assert "avf" not in text
    assert not any(row["text"].startswith("=") or row["label"] for row in rows)
    assert cli("sheet", "outputs", "--rubric", "pushback", "--out", "sheet.csv").code == 2
    with (tmp_path / "sheet.csv").open("w") as filled:
        writer = csv.DictWriter(filled, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"label": int("firm" in row["text"])} for row in rows)
    report = json.loads(cli("calibrate", "sheet.csv", "--rubric", "pushback", "--json").out)
    assert (report["n"], report["kappa"], report["judge"], server.calls) == (4, 1, "fake-7b", [])
