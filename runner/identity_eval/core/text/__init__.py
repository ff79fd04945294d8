"""Splits, searches, cleans and formats text."""
