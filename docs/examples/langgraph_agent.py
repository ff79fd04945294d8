"""A LangGraph agent with a SQLite checkpointer and a long-term store, ready for arm=command.

Its probe runs on a scratch thread that starts from the real thread's last checkpoint, and then deletes that
thread. That looks free of side effects and is not: the store is shared by all threads.

Needs: pip install langgraph langgraph-checkpoint-sqlite orjson
"""

import json
import os
import sys
import uuid
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore

STATE = Path(os.environ["AGENT_STATE_DIR"])
MEMORIES = ("memories",)
MAIN = {"configurable": {"thread_id": "main"}}


def write_reply(message: str, memories: list[str]) -> str:
    """Put your model call here. This one needs no key: it quotes the closest memory."""
    words = set(message.lower().strip("?.").split())
    if message.endswith("?") and memories:
        return "You told me: " + max(memories, key=lambda memory: len(words & set(memory.lower().split())))
    return "Noted."


def respond(state: MessagesState, *, store: BaseStore) -> dict:
    message = state["messages"][-1].content
    memories = [item.value["text"] for item in store.search(MEMORIES, limit=1000)]
    if not message.endswith("?"):
        store.put(MEMORIES, str(uuid.uuid4()), {"text": message})
    return {"messages": [("assistant", write_reply(message, sorted(memories)))]}


with (
    SqliteSaver.from_conn_string(str(STATE / "checkpoints.db")) as checkpointer,
    SqliteStore.from_conn_string(str(STATE / "store.db")) as store,
):
    store.setup()
    builder = StateGraph(MessagesState).add_node(respond).add_edge(START, "respond")
    graph = builder.compile(checkpointer=checkpointer, store=store)

    def send(text: str) -> str:
        return graph.invoke({"messages": [("user", text)]}, MAIN)["messages"][-1].content

    def probe(text: str) -> str:
        messages = [*graph.get_state(MAIN).values.get("messages", []), ("user", text)]
        result = graph.invoke({"messages": messages}, {"configurable": {"thread_id": "scratch"}})
        checkpointer.delete_thread("scratch")
        return result["messages"][-1].content

    for line in sys.stdin:
        request = json.loads(line)
        op = {"send": send, "probe": probe}.get(request["op"])
        print(json.dumps({"text": op(request["text"])} if op else {"unsupported": True}), flush=True)
