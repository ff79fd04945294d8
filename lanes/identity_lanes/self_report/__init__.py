"""The self-report lane: is the agent a reliable witness about itself?"""
