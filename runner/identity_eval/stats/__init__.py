"""Computes estimates, confidence intervals and statistical tests."""
