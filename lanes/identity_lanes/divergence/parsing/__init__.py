"""Reads in code what an English reply says about its case."""
