"""The identity under test: profiles, prompts, character cards, and their traits."""
