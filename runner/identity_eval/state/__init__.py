"""Reading, copying and diffing an agent's stores."""
