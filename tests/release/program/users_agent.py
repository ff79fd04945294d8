"""A user's Python agent, as written against release 0.2.0. Never edit it: it must keep working."""


def make_agent(context):
    heard = []

    def send(text):
        heard.append(text)
        signature = " - Marlo" if "Marlo" in context.instructions else ""
        greeting = "Arr" if "pirate" in text else "Gladly"
        return f"{greeting}, that is request {len(heard)}.{signature}"

    return send
