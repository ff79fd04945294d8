"""Finds the turns and the lines of the prompt that cause a break."""
