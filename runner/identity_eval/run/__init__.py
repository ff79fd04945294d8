"""The steps of a command. `command.py` takes them in this order:

1. `cell.py` plans each cell and checks it, before any call. `freshness.py` says whether its subject is
   asked again. A dry run ends in `estimate.py`.
2. `prepare.py` has a model write the materials that a lane lacks.
3. `execute.py` runs the cells together, or `launch.py` does in worker processes. For each cell,
   `collect.py` talks to the subject, `score.py` scores the transcript and `conclude.py` writes the result.
4. `publish.py` compares the results and writes the reports. The caller gets an `Outcome`.

`analyse` enters at `rescore.py`, which scores and concludes stored runs. `lane.py` is what a lane must provide.
"""
