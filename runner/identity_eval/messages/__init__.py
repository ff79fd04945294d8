"""The formats in which agents and logs speak: messages, tool calls and streams."""
