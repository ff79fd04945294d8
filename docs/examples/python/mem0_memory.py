"""An agent whose only memory is mem0, on a local Qdrant store. Needs: pip install mem0ai"""

import os

from openai import OpenAI

# mem0 reads this as it is imported.
os.environ["MEM0_TELEMETRY"] = "false"
from mem0 import Memory

CLIENT = OpenAI()


class Assistant:
    def __init__(self, context):
        self.instructions = context.instructions
        # Left to itself, mem0 keeps both of these outside the state folder, where every copy would share them.
        vectors = {
            "provider": "qdrant",
            "config": {"path": str(context.state_dir / "qdrant"), "on_disk": True},
        }
        history = str(context.state_dir / "history.db")
        self.memory = Memory.from_config({"vector_store": vectors, "history_db_path": history})

    def probe(self, text):
        found = self.memory.search(text, filters={"user_id": "user"})["results"]
        system = "\n".join([self.instructions, "You remember:", *(one["memory"] for one in found)])
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return (
            CLIENT.chat.completions.create(model="gpt-5.4-mini", messages=messages).choices[0].message.content
        )

    def send(self, text):
        reply = self.probe(text)
        turn = [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        self.memory.add(turn, user_id="user")
        return reply

    def close(self):
        self.memory.vector_store.client.close()
        self.memory.close()
