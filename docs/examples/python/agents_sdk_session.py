"""An OpenAI Agents SDK agent whose session is kept in SQLite. Needs: pip install openai-agents"""

from contextlib import closing, contextmanager

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, set_tracing_disabled
from openai import AsyncOpenAI

# The SDK would otherwise upload every conversation as a trace.
set_tracing_disabled(True)
MODEL = OpenAIChatCompletionsModel("gpt-5.4-mini", AsyncOpenAI())


@contextmanager
def make_agent(context):
    agent = Agent(name="assistant", instructions=context.instructions, model=MODEL)
    with closing(SQLiteSession("main", context.state_dir / "session.db")) as session:

        async def send(text):
            return (await Runner.run(agent, text, session=session)).final_output

        yield send
