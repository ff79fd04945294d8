# Deliberate changes since this release, one a line. tests/release/changes.py lists the kinds.
