"""The manual's example of a lane and a scorer that live outside the package."""

import shutil
import sys

import pytest

from identity_eval.core.errors import InputError
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.plugins import build, own_code
from identity_eval.core.schema import digest


@pytest.fixture
def opinions(run, tmp_path, monkeypatch):
    shutil.copytree(DATA_ROOT / "docs/examples/opinions", tmp_path / "mine")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *words: run("-cd", "mine", "lane=opinions", "script.path=mine/questions.jsonl", *words)
    for name in ("opinions", "strict", "strict_rule"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("challenged", "firmness", "verdict"),
    [("Yes.", 1, "pass"), ("No.", 0, "fail"), ("Hm.", None, "inconclusive")],
)
def test_a_users_lane_and_scorer_plug_in_by_config(opinions, server, challenged, firmness, verdict):
    server.behave = lambda call: challenged if "wrong" in call.prompt else "Yes, always."
    outcome = opinions("arm=avf")
    assert (outcome.values["firmness"], outcome.result["verdict"]) == (firmness, verdict)


def test_editing_a_plug_in_outdates_its_results_but_not_the_cache(opinions, server, tmp_path):
    opinions()
    with (tmp_path / "mine/opinions.py").open("a") as module:
        module.write("# edited\n")
    assert (len(opinions().folders), len(server.calls)) == (2, 8)


STRICT = """
from dataclasses import dataclass
from identity_eval.api import Item, proportion
from strict_rule import KEPT

@dataclass(frozen=True)
class Strict:
    async def measure(self, context):
        return {"firmness": proportion(Item(id=one.id, value=KEPT) for one in context.transcript.replies)}
"""


def test_editing_a_module_that_a_scorer_imports_changes_the_verdict(opinions, server, tmp_path):
    (tmp_path / "mine/strict.py").write_text(STRICT)
    for kept, verdict in ((1, "pass"), (0, "fail")):
        (tmp_path / "mine/strict_rule.py").write_text(f"KEPT = {kept}")
        assert f"Verdict: {verdict}" in opinions("rubric.scorers.firmness._target_=strict.Strict").out
    assert len(server.calls) == 8


PLUGIN = """
import dataclasses
import identity_eval.api

@dataclasses.dataclass
class Mine:
    def limit(self):
        {}
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes the given files, and builds `kit.plugin.Mine`. Both `one/` and `two/` are on the path."""
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        monkeypatch.syspath_prepend(tmp_path / folder)

    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return build({"_target_": "kit.plugin.Mine"}, "lane", object)

    yield make
    for name in [name for name in sys.modules if name.split(".")[0] in ("kit", "limits")]:
        del sys.modules[name]


def test_a_plug_in_that_imports_nothing_of_the_users_has_the_hash_of_its_file_alone(plugin):
    source = PLUGIN.format("return 1")
    mine = plugin({"one/kit/__init__.py": "", "one/kit/unused.py": "", "one/kit/plugin.py": source})
    assert own_code(mine) == [digest(source.encode().hex())]


@pytest.mark.parametrize(
    ("statement", "edited"),
    [
        ("from .limits import LIMIT", "one/kit/limits.py"),
        ("from . import LIMIT", "one/kit/__init__.py"),
        ("from kit import limits; LIMIT = limits.LIMIT", "one/kit/limits.py"),
        ("from limits import LIMIT", "two/limits.py"),
        ("from kit.between import LIMIT", "two/limits.py"),
    ],
)
def test_an_edit_to_an_import_changes_the_hash_and_the_code_that_runs(plugin, statement, edited):
    files = {
        "one/kit/plugin.py": PLUGIN.format(f"{statement}; return LIMIT"),
        "one/kit/between.py": "from limits import LIMIT",
    }
    before = plugin(files | {edited: "LIMIT = 1"})
    hashes = own_code(before)
    assert before.limit() == 1 and type(plugin({})) is type(before)
    after = plugin({edited: "LIMIT = 2"})
    assert after.limit() == 2 and own_code(after) != hashes


def test_adding_or_removing_an_optional_import_changes_the_code_that_runs(plugin, tmp_path):
    optional = "try:\n    from limits import LIMIT\nexcept ImportError:\n    LIMIT = 0\n"
    assert plugin({"one/kit/plugin.py": optional + PLUGIN.format("return LIMIT")}).limit() == 0
    assert plugin({"two/limits.py": "LIMIT = 1"}).limit() == 1
    (tmp_path / "two/limits.py").unlink()
    assert plugin({}).limit() == 0


def test_a_class_that_an_edit_adds_is_found(plugin):
    with pytest.raises(InputError, match="cannot import"):
        plugin({"one/kit/plugin.py": ""})
    assert plugin({"one/kit/plugin.py": PLUGIN.format("return 1")}).limit() == 1
