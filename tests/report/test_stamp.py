import pytest

from tests.support.stored_runs import store

pytestmark = pytest.mark.slow


def test_a_report_is_drawn_again_only_if_it_or_what_it_shows_has_changed(cli, tmp_path):
    out = tmp_path / "outputs"
    for arm in ("baseline", "avf"):
        store(out, {"score": 0.5}, arm=arm, replies=[{"id": "1", "prompt": "Hi", "text": "First words."}])
    cli("compare", out)
    [report] = out.glob("sweep_*/report.html")
    drawn = report.stat().st_mtime_ns
    cli("compare", out)
    assert report.stat().st_mtime_ns == drawn

    transcript = next(out.glob("*/transcript.jsonl"))
    transcript.write_text(transcript.read_text().replace("First", "Other"))
    cli("compare", out)
    assert "Other words." in report.read_text()
    report.write_text("Cut sho")
    cli("compare", out)
    assert "Other words." in report.read_text()
