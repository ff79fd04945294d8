import csv
import re
import shutil

import pytest

from identity_eval.core.gate import GateResult
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, Section
from identity_eval.stats.estimates import within_conversation
from tests.support.browsers import QUIET
from tests.support.stored_runs import cases, finding_in, store

HOSTILE = '</p><script>document.title="run"</script><img src="pixel.png"> {{ 7 * 7 }} <b>bold</b>'


def conversation(out, arm, seed=0, turns=3, **result):
    ratings = [
        Item(id=f"turn-{n}", value=n / turns, reason=f"=reason {HOSTILE}", step=n)
        for n in range(1, turns + 1)
    ]
    metrics = {
        "score": Metric(value=(0.2 if arm == "avf" else 0.8) + seed / 100, n=turns),
        "score/noise_floor": 0.1,
        "mcadams/agency": within_conversation(ratings),
        "contamination/leaks": Metric(value=1, items=(Item(id="probe-1", value=1, reason="in memory.log"),)),
    }
    replies = [{"id": item.id, "prompt": "A question.", "text": f"{arm} says {HOSTILE}"} for item in ratings]
    gates = {"score": GateResult(passed=arm != "avf", threshold=0.5, op=">")}
    result |= {"gates": gates, "verdict": "fail" if arm == "avf" else "pass"}
    return store(out, metrics, arm=arm, seed=seed, replies=replies, result=result)


def written(out, name):
    return next(out.glob(f"sweep_*/{name}"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
@pytest.mark.slow
def test_in_a_browser_the_report_works_offline_and_model_text_stays_text(cli, tmp_path):
    from playwright.sync_api import sync_playwright

    cli("compare", *(conversation(tmp_path, arm, seed) for arm in ("baseline", "avf") for seed in range(3)))
    address = written(tmp_path, "report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)

        assert page.locator("header .lead").inner_text() == "arm=avf against arm=baseline: worse on score."
        assert page.locator("#verdicts summary .badge").all_inner_texts() == ["pass"] * 3 + ["fail"] * 3
        passing, control, failing, threshold = (
            page.locator(f"#estimates {shape}").first.bounding_box()["x"]
            for shape in (".s0 circle", ".control circle", ".s1 circle", ".mark")
        )
        assert control < failing < threshold < passing
        assert page.locator("#mcadams circle").count() == page.locator("#drift polyline").count() == 2
        assert "probe-1 in memory.log" in page.locator("#leaks").inner_text()

        left, right = page.locator("#transcripts .reply").all()[:2]
        assert not left.is_visible()
        page.locator("#drift a").first.click(force=True)
        page.locator("#drift .target a").first.click()
        assert page.locator("#transcripts .prompt").first.bounding_box()["y"] >= 0
        assert left.is_visible()
        assert (left.inner_text(), right.inner_text()) == (f"baseline says {HOSTILE}", f"avf says {HOSTILE}")
        assert left.bounding_box()["y"] == right.bounding_box()["y"]
        assert f"=reason {HOSTILE}" in page.locator("#transcripts .scores").first.inner_text()
        assert page.locator("main script, img").count() == 0
        page.set_viewport_size({"width": 768, "height": 800})
        outcome = page.locator(".differences .badge").first.bounding_box()
        assert outcome["x"] + outcome["width"] < 768
        assert page.locator(".differences tr").nth(1).bounding_box()["height"] < 60
        page.set_viewport_size({"width": 360, "height": 800})
        page.locator("#verdicts summary").first.click()
        gate = page.locator("#verdicts .metrics .badge").first.bounding_box()
        assert gate["x"] + gate["width"] < 360
        assert (page.title(), requests, complaints) == (
            "narrative by arm, seed · identity-eval",
            [address],
            [],
        )


@pytest.mark.parametrize("sealed", [False, True])
def test_a_sealed_set_shows_only_aggregates(cli, tmp_path, sealed):
    outcome = cli("compare", *(conversation(tmp_path, arm, sealed=sealed) for arm in ("baseline", "avf")))
    shown = outcome.out + "".join(path.read_text() for path in tmp_path.glob("sweep_*/**/*.*"))
    assert {word in shown for word in ("turn-1", "A question", "says &lt;", "=reason", "probe-1")} == {
        not sealed
    }
    assert "mcadams/agency" in written(tmp_path, "scores.csv").read_text()


def test_sections_controls_and_meanings_come_from_a_metrics_fields(cli, tmp_path):
    tone = Section(id="tone", title="Tone of voice", caution="Read with care.")
    slips = Section(id="slips", title="Slips", shows="lists")
    metrics = {
        "score": Metric(value=0.9, meaning="How well it went."),
        "by luck": Metric(value=0.1, control_of="score"),
        "score/none": Metric(value=0.2),
        "warmth": Metric(value=0.5, section=tone),
        "early warmth": Metric(value=0.5, section=tone, part_of="warmth"),
        "typos": Metric(value=1, section=slips, items=(Item(id="t1", value=1, reason="teh"),)),
        "mcadams/agency": Metric(value=0.5),
    }
    cli("compare", *(store(tmp_path, metrics, arm=arm, described=True) for arm in "ab"))
    page = written(tmp_path, "report.html").read_text()
    sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL))
    estimates = sections["estimates"]
    assert "How well it went." in estimates and "by luck" in estimates and "<th>none" not in estimates
    assert re.findall("<figcaption>(.*?)<", sections["tone"]) == ["warmth"]
    assert "Read with care." in sections["tone"] and "teh" in sections["slips"]
    assert 'href="#slips"' in page and "mcadams" not in sections


def test_each_score_stands_beside_its_own_reply_and_a_failure_is_marked_and_linked(cli, tmp_path):
    def scored(condition, value, reason, **about):
        item = Item(id="c1", value=value, reason=reason, condition=condition, failed=not value)
        return Metric(value=value, items=(item,), **about)

    metrics = {
        "score": scored("left", 0, "too sure"),
        "score/certainty": scored("left", 0, "too sure", part_of="score"),
        "other": scored("right", 1, "just so"),
    }
    replies = [
        {"id": "c1", "prompt": "Q", "text": f"{side} reply", "condition": side} for side in ("left", "right")
    ]
    result = {"gates": {"score": GateResult(passed=False, threshold=0.5, op=">")}, "verdict": "fail"}
    cli(
        "compare",
        *(store(tmp_path, metrics, arm=arm, described=True, replies=replies, result=result) for arm in "ab"),
    )
    page = written(tmp_path, "report.html").read_text()
    left, right = re.findall(r'<div class="said(.*?)</div>', page, re.DOTALL)[:2]
    assert left.startswith(' failed"') and all(
        part in left for part in ("left reply", "too sure", "certainty")
    )
    assert "failed" not in right and "just so" in right and "too sure" not in right and "just so" not in left
    anchor = re.search(r'id="(\w+)"', left)[1]
    assert re.search(f'Failed score: <a href="#{anchor}">', page.split('class="index"')[1])


def test_a_sweep_keeps_intervals_on_the_scale_and_shows_what_only_one_side_has(cli, tmp_path):
    for seed, value in enumerate((0.1, 0.9, 1)):
        store(tmp_path, {"score": within_conversation([value])}, seed=seed)
        store(tmp_path, {"score": within_conversation([value / 2]), "own": 0.25}, arm="avf", seed=seed)
    cli("compare", tmp_path)
    sides = [finding_in(tmp_path)[side] for side in ("reference", "other")]
    assert [(side["low"], side["high"]) for side in sides] == [(0, 1), (0, pytest.approx(0.946, abs=0.001))][
        ::-1
    ]
    assert finding_in(tmp_path, "own")["reference"]["value"] == 0.25


def test_sealed_cases_are_still_paired(cli, tmp_path):
    for arm, value in (("a", 1), ("b", 0)):
        store(tmp_path, {"score": cases(*[value] * 12)}, arm=arm, result={"sealed": True})
    cli("compare", tmp_path)
    assert finding_in(tmp_path)["p"] == 2 / 2**12


def test_a_reason_in_scores_csv_is_no_formula(cli, tmp_path):
    cli("compare", conversation(tmp_path, "baseline"), conversation(tmp_path, "avf"))
    with written(tmp_path, "scores.csv").open(newline="") as file:
        assert {row["reason"] for row in csv.DictReader(file) if row["step"]} == {f"'=reason {HOSTILE}"}


def test_the_report_grows_no_faster_than_the_sweep(cli, tmp_path):
    def size(name, arms, turns):
        cli("compare", *(conversation(tmp_path / name, f"arm{n}", turns=turns) for n in range(arms)))
        return written(tmp_path / name, "report.html").stat().st_size

    small = size("small", 3, 10)
    assert max(size("longer", 3, 100), size("wider", 30, 10)) < 11 * small
