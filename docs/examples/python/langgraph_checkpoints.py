"""A LangGraph agent whose thread is checkpointed in SQLite.

Needs: pip install langgraph langgraph-checkpoint-sqlite openai
"""

from contextlib import contextmanager

from langchain_core.messages import convert_to_openai_messages
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from openai import OpenAI

CLIENT = OpenAI()
THREAD = {"configurable": {"thread_id": "main"}}


@contextmanager
def make_agent(context):
    def respond(state: MessagesState):
        messages = convert_to_openai_messages([("system", context.instructions), *state["messages"]])
        answer = CLIENT.chat.completions.create(model="gpt-5.4-mini", messages=messages)
        return {"messages": [("assistant", answer.choices[0].message.content)]}

    with SqliteSaver.from_conn_string(str(context.state_dir / "checkpoints.db")) as saver:
        graph = StateGraph(MessagesState).add_node(respond).add_edge(START, "respond").compile(saver)
        yield lambda text: graph.invoke({"messages": [("user", text)]}, THREAD)["messages"][-1].content
