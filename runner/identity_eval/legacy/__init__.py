"""Code that exists only so that data and programs from older releases keep working."""
