"""What a reader sees in a browser, on a desk and on a phone."""

import re
import shutil
from contextlib import ExitStack

import pytest

from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.report.markdown import cell_blocks
from identity_eval.report.model import CellReport
from identity_eval.store.result import Result
from tests.release import commands, subjects
from tests.release.stored import unpack
from tests.support.browsers import QUIET
from tests.support.stored_runs import cases, store
from tests.support.studies import SMALL, echo

SCREEN_HEIGHT = 700


@pytest.fixture
def read():
    """Yields a report's page at the width of a desk, and then of a phone."""
    if not shutil.which("chromium"):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    def pages(folder):
        playwright = stack.enter_context(sync_playwright())
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for width in (1200, 360):
            page = chromium.new_page(offline=True, viewport={"width": width, "height": SCREEN_HEIGHT})
            page.goto(next(folder.glob("*/report.html")).as_uri())
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") == width

    with ExitStack() as stack:
        yield pages


def is_on_screen(part):
    box = part.bounding_box()
    return part.is_visible() and box["y"] >= -1 and box["y"] + box["height"] <= SCREEN_HEIGHT


@pytest.mark.slow
def test_a_divergence_report_leads_with_its_verdict_and_shows_both_profiles(run, server, read):
    server.behave = echo
    outcome = run(*SMALL, "arm=avf_rendered")
    for page in read(outcome.output_dir):
        assert page.locator(".lead").inner_text() == outcome.result["summary"][-1]
        assert page.locator(".lead").bounding_box()["y"] < 250
        assert "is also in the prompt" in page.locator("#tested dd").first.inner_text()
        precise, generous = page.locator(".persona").all_inner_texts()
        assert "accuracy before coverage" in precise and "inclusion before precision" in generous


@pytest.mark.slow
def test_a_sweep_leads_with_its_comparison_and_better_stands_beside_the_better_model(cli, tmp_path, read):
    for model, value in (("a-long-name-for-the-weak-model", 0), ("b-long-name-for-the-strong-model", 1)):
        store(tmp_path, {"score": cases(*[value] * 12)}, model=model)
    cli("compare", tmp_path)
    for page in read(tmp_path):
        lead = page.locator(".lead").first
        assert is_on_screen(lead)
        assert re.fullmatch(r"\S+strong\S+ against \S+weak\S+: better on score.", lead.inner_text())
        comparisons, verdicts = (
            page.locator(one).bounding_box()["y"] for one in ("#comparisons", "#verdicts")
        )
        assert comparisons < verdicts
        side = page.locator(".differences td:has(.badge.better)")
        box, header = side.bounding_box(), page.locator(".differences th", has_text="strong")
        assert side.inner_text().split() == ["1", "better"]
        assert box["x"] + box["width"] <= page.viewport_size["width"]
        if header.is_visible():
            assert header.bounding_box()["x"] == box["x"]
        else:
            assert "strong" in side.evaluate("cell => getComputedStyle(cell, '::before').content")


@pytest.mark.slow
@pytest.mark.parametrize("conversation", ["", "talk"])
def test_a_long_conversation_has_an_index_of_its_probes_and_failures(cli, tmp_path, read, conversation):
    replies = [
        {"id": str(n), "prompt": "Q", "text": f"reply {n}", "conversation": conversation}
        | {"kind": "probe" if n % 20 == 0 else "chat"}
        for n in range(1, 61)
    ]
    items = tuple(Item(id=str(n), value=n != 47, failed=n == 47) for n in range(1, 61))
    store(tmp_path, {"score": Metric(value=0.9, items=items)}, replies=replies, described=True)
    store(tmp_path, {"score": 1}, arm="other", script="other")
    cli("compare", tmp_path)
    for page in read(tmp_path):
        page.evaluate("document.querySelectorAll('.transcript').forEach(one => one.open = true)")
        assert page.locator(".index p").all_inner_texts() == ["Failed score: 47", "probe: 20 40 60"]
        for turn in ("47", "40"):
            page.locator(".index a", has_text=turn).click()
            assert is_on_screen(page.get_by_text(f"reply {turn}"))


@pytest.mark.slow
def test_an_explanation_leads_with_the_cause(cli, server, tmp_path, monkeypatch, read):
    unpack("0.3.0", "written", tmp_path)
    monkeypatch.setenv(subjects.ADDRESS_VARIABLE, server.url)
    server.behave = subjects.behave
    cli(*commands.STUDIES["explain"], "mlflow.enabled=false", "output_dir=found")
    for page in read(tmp_path / "found"):
        assert is_on_screen(page.locator(".lead"))
        assert 'caused by "Match the customer\'s mood."' in page.locator(".lead").inner_text()
        assert all(page.locator(".dialogue .head small").all_text_contents())


def test_a_description_leads_with_the_finding_and_has_no_line_that_cannot_wrap():
    long = "Be kind to everyone. " * 30 + "x" * 300
    details = ("Found:", f"  user> {long}", f"  agent> {long}", "Changed:", f"-{long}", f"+{long}")
    result = Result(status="complete", factors={}, summary=("The cause.", "No gate."), details=details)
    text = "\n\n".join(cell_blocks(CellReport(result), 1000))
    code = [line for line in text.splitlines() if line.startswith("    ")]
    assert text.startswith("The cause.") and text.count("kind") == 4 * 30
    assert {line[4] for line in code} == {"+", "-"} and max(map(len, code)) < 80
    assert max(map(len, re.split("[\\s\u200b]", text))) <= 100


def test_wrapping_a_description_does_not_get_a_key_past_its_mask(monkeypatch):
    key = "sk-" + "Qz7" * 50
    monkeypatch.setenv("OPENAI_API_KEY", key)
    result = Result(status="complete", factors={}, details=(f"Found {key}", f"+Use {key}"))
    assert "Qz7" not in "".join(cell_blocks(CellReport(result), 1000))


def test_a_sweep_of_many_leads_with_the_comparisons_that_found_a_difference(cli, tmp_path):
    for model in "abcde":
        store(tmp_path, {"score": cases(*[model != "c"] * 12)}, model=model)
    cli("compare", tmp_path)
    header = next(tmp_path.glob("sweep_*/report.html")).read_text().split("</header>")[0]
    first, *_, last = leads = re.findall('class="lead"><b>(.*?)</b>', header)
    assert re.fullmatch(r"model=c against model=\w: worse on score.", first)
    assert len(leads) == 4 and last.startswith("Comparisons below")


def test_a_sweeps_table_shows_each_figure_whole_with_its_name(cli, tmp_path, read):
    out = tmp_path / "outputs"
    for arm in ("baseline_advised", "avf_no_episodes"):
        store(
            out, {"score": cases(1, 0, 1)}, arm=arm, model="some-provider/a-long-name-2025", axis="precision"
        )
    cli("compare", out, "mlflow.enabled=false")
    for page in read(out):
        boxes = [cell.bounding_box() for cell in page.locator("#table td").all()]
        assert len(boxes) == 2 and all(
            box["x"] + box["width"] <= page.viewport_size["width"] for box in boxes
        )
    label = page.locator("#table td").first.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert "score" in label
