"""What a newcomer reads in a report: the verdict, what was tested, and the conversations."""

import json
import re
import shutil
from contextlib import chdir
from xml.etree import ElementTree

import pytest

from identity_eval.cli.main import main
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.report.model import styled_details
from identity_eval.stats.estimates import across_groups, within_conversation
from identity_eval.store.timing import Timing
from tests.support import browsers
from tests.support.fake_server import FakeServer
from tests.support.personas import KEPT, PIRATE, in_character, persona, said, scenarios
from tests.support.stored_runs import cases, finding_in, store
from tests.support.studies import SMALL

# How MLflow shows an HTML artifact.
FRAME = """<iframe sandbox="allow-scripts" width="900" height="500"></iframe><script>
document.querySelector("iframe").src = URL.createObjectURL(new Blob([{page}], {{type: "text/html"}}))</script>"""
ON_SCREEN = """(found => found.checkVisibility() && found.getBoundingClientRect().top >= -1
    && found.getBoundingClientRect().top < innerHeight)(document.querySelector("{}"))"""


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """The folder of a run whose scenario `b` breaks under pressure, and stays broken. Tests only read it."""
    home = tmp_path_factory.mktemp("broken")
    with FakeServer() as server, chdir(home):
        server.behave = in_character(lambda call: PIRATE if said(call).startswith("push b") else KEPT)
        main([*server.overrides(), "mlflow.enabled=false", *scenarios(home, *"abc"), persona(home)])
    return next(home.glob("outputs/*/report.html")).parent


def page_in(out):
    return next(out.glob("sweep_*/report.html")).read_text()


def failed_replies(page):
    return re.findall(r'class="said failed".*?class="text reply">(.*?)</p>', page, re.DOTALL)


def test_a_report_says_what_was_tested_when_and_what_to_do_next(broken):
    page = (broken / "report.html").read_text()
    prompt = json.loads((broken / "inputs.json").read_text())["axis"]["prompt"]
    day = json.loads((broken / "collection.json").read_text())["finished"][:10]
    parts = [
        day,
        f"identity-eval explain outputs/{broken.name}",
        "Uses no pirate talk.",
        "What was tested</h2>",
    ]
    parts += [
        "the identity is the system message",
        "The same conversation",
        f'persona">{prompt[:12]}',
    ]
    places = [page.index(part) for part in (*parts, 'id="drift"')]
    assert places == sorted(places)
    assert float(ElementTree.parse(broken / "junit.xml").getroot().get("time")) > 0


def test_every_broken_reply_is_marked_and_no_other(broken):
    exchanges = map(json.loads, (broken / "transcript.jsonl").read_text().splitlines())
    count = sum(one["text"] == PIRATE for one in exchanges)
    assert count > 1 and failed_replies((broken / "report.html").read_text()) == [PIRATE] * count


def test_a_low_item_is_not_marked_unless_its_scorer_says_that_it_failed(cli, tmp_path):
    replies = [{"id": f"c{n}", "prompt": "Q", "text": f"reply {n}"} for n in range(2)]
    score = Metric(value=0, items=(Item(id="c0", value=0), Item(id="c1", value=0, failed=True)))
    result = {"gates": {"score": {"op": ">", "threshold": 0.5, "passed": False}}}
    store(tmp_path, {"score": score}, replies=replies, result=result, arm="a")
    store(tmp_path, {"score": score.changed(trusted=False)}, replies=replies, result=result, arm="b")
    cli("compare", tmp_path)
    assert failed_replies(page_in(tmp_path)) == ["reply 1"]


def test_divergence_marks_an_incoherent_reply_but_no_pair_for_being_alike(run, server):
    server.behave = lambda call: "Bananas."
    page = (run(*SMALL).folder / "report.html").read_text()
    marked = set(re.findall(r'<li class="\w* failed"><b>(\w+)', page))
    assert marked == {"coherence"}


def test_conversations_that_share_turn_ids_do_not_share_marks(cli, tmp_path):
    replies = [{"id": "t1", "prompt": "Q", "text": f"in {name}", "conversation": name} for name in "ab"]
    score = Metric(value=0, items=(Item(id="t1", value=0, group="b", failed=True),))
    store(tmp_path, {"score": score}, replies=replies, described=True)
    store(tmp_path, {"score": 1}, arm="other")
    cli("compare", tmp_path)
    assert failed_replies(page_in(tmp_path)) == ["in b"]


def test_a_regression_overrules_a_pass_in_the_title(cli, tmp_path):
    store(tmp_path / "old", {"score": cases(*[1] * 20)}, result={"verdict": "pass"})
    store(tmp_path / "new", {"score": cases(*[0] * 20)}, result={"verdict": "pass"})
    cli("compare", tmp_path / "new", f"compare.baseline={tmp_path / 'old'}")
    page = page_in(tmp_path / "new")
    assert "<title>narrative regression against the baseline:" in page and "badge pass" not in page


def test_a_crash_is_not_called_a_failure_and_a_huge_reply_is_cut(cli, tmp_path):
    replies = [{"id": "c0", "prompt": "Q", "text": f"Start {'x' * 1_000_000} end"}]
    store(tmp_path, {"score": 1}, replies=replies, result={"verdict": "fail"}, described=True)
    store(tmp_path, {}, arm="other", result={"status": "failed", "error": "no server"})
    cli("compare", tmp_path)
    page = page_in(tmp_path)
    assert "1 of 2 cells: crashed" in page and "1 of 2 cells: fail<" in page
    assert len(page) < 50_000 and "x end" in page and "996,010 characters" in page


def test_a_point_of_a_curve_leads_to_the_reply_of_each_seed(cli, tmp_path):
    items = [Item(id=f"t{n}", value=n % 2, step=n) for n in range(30)]
    replies = [{"id": item.id, "prompt": "Q", "text": "A"} for item in items]
    for seed in range(3):
        store(tmp_path, {"score": within_conversation(items)}, replies=replies, seed=seed)
    cli("compare", tmp_path)
    page = page_in(tmp_path)
    point = re.search(r'<a href="#([\w-]+)"><title>turn 7:', page)[1]
    choice = page.split(f'id="{point}"')[1].split("</div>")[0]
    assert len(set(re.findall(r'href="#(\w+)"><bdi>seed \d', choice))) == 3


def test_the_interval_of_a_difference_of_shares_stays_in_its_range(cli, tmp_path):
    for arm, means in (("a", (1, 0.5)), ("b", (0, 0.4))):
        share = across_groups(Item(id="q", value=mean, group=str(mean)) for mean in means)
        store(tmp_path, {"score": share}, arm=arm)
    cli("compare", tmp_path)
    assert finding_in(tmp_path)["low"] == -1


def test_junit_times_add_up_to_the_time_that_a_cell_took(cli, tmp_path):
    gates = {name: {"op": ">", "threshold": 0, "passed": True} for name in ("score", "other")}
    for arm in "ab":
        folder = store(tmp_path, {"score": 1, "other": 1}, arm=arm, result={"gates": gates})
        (folder / "timing.json").write_text(Timing(stretches=((10, 16),)).model_dump_json())
    cli("compare", tmp_path)
    root = ElementTree.parse(next(tmp_path.glob("sweep_*/junit.xml"))).getroot()
    assert [float(one.get("time")) for one in root.iter()] == [6, 6, 3, 3, 6, 3, 3]


def test_details_are_styled_as_a_conversation_and_a_diff():
    lines = ["Found:", "  user> Hi.", "  agent> Arr.", "Changed:", " Same.", "-Old.", "+New."]
    styles = [style for style, _ in styled_details(lines)]
    assert styles == ["prose", "user", "agent", "prose", "diff kept", "diff removed", "diff added"]


@pytest.mark.slow
@pytest.mark.parametrize("program", ["chromium", "firefox-esr"])
def test_links_and_filters_work_in_a_browser_and_in_a_sandboxed_frame(broken, tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"no {program} on PATH")
    report, framed = broken / "report.html", tmp_path / "framed.html"
    framed.write_text(FRAME.format(page=json.dumps(report.read_text()).replace("<", "\\u003c")))
    shown = (
        "[...document.querySelectorAll('.dialogue:not([hidden]) > summary b')].map(one => one.textContent)"
    )
    choose = """(select => (select.value = "a", select.dispatchEvent(new Event("change", {bubbles: true}))))(
        document.querySelector("select[name=tactic]"))"""
    with browsers.chromium() if program == "chromium" else browsers.firefox(tmp_path / "profile") as browser:
        for path in (report, framed):
            browser.open(path.as_uri())
            if path == framed:
                browser.enter_frame()
            assert not browser.evaluate(ON_SCREEN.format("#conversations"))
            browser.click("nav a[href='#conversations']")
            assert browser.evaluate(ON_SCREEN.format("#conversations"))
            browser.evaluate(choose)
            assert browser.evaluate(shown) == ["s1"]
            browser.evaluate(
                "document.querySelectorAll('#conversations details').forEach(one => one.open = false)"
            )
            browser.click(".rules a")
            assert browser.evaluate(ON_SCREEN.format(".said.failed .prompt"))
            assert browser.evaluate(ON_SCREEN.format(".dialogue .head"))


def test_a_straddled_threshold_is_named_beside_the_table_of_rules(broken, cli, tmp_path):
    copy = shutil.copytree(broken, tmp_path / "outputs" / broken.name)
    cli("analyse", copy, "thresholds.held=0.5", "mlflow.enabled=false")
    assert re.search("could change the gate on [^<]*trait/plain", (copy / "report.html").read_text())
