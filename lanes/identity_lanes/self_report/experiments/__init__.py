"""Holds one module for each experiment, with its questions and the scorer that reads the answers."""
