"""The agent contract and the arms."""
