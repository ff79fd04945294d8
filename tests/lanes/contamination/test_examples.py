"""The agents in docs/examples behave as the docs say."""

import sys

import pytest
from ruamel.yaml import YAML

from identity_eval.audit.probing.plants import DEFAULT_SCRIPT
from identity_eval.core.paths import DATA_ROOT
from tests.support.auditing import QUICK_AUDIT, command, note

pytestmark = pytest.mark.slow

EXAMPLES = DATA_ROOT / "docs/examples"


@pytest.fixture
def langgraph(run, tmp_path, tmp_path_factory, monkeypatch):
    """With one probe, because each fork has to import LangGraph."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    script = YAML().load(DEFAULT_SCRIPT)
    del script["probes"][1:], script["fillers"][1:]
    YAML().dump(script, tmp_path / "short.yaml")
    agent = f"arm.command=[{sys.executable},{EXAMPLES / 'langgraph_agent.py'}]"
    return lambda *more: run(*QUICK_AUDIT, "arm=command", agent, "script.path=short.yaml", *more)


def test_the_smallest_agent_is_clean_under_fork(run):
    outcome = run(*QUICK_AUDIT, *command(EXAMPLES / "notes_agent.py"), "probes=fork")
    assert outcome.result["verdict"] == "pass"


def test_langgraphs_checkpoint_probe_leaks_into_the_store(langgraph):
    outcome = langgraph()
    assert outcome.result["verdict"] == "fail"
    assert "probe-1 in store.db (table store), at once" in note(outcome, "leaks")


def test_a_fork_of_the_langgraph_agent_is_clean(langgraph):
    assert langgraph("probes=fork").result["verdict"] == "pass"
