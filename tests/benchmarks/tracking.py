"""What MLflow adds to a command, in seconds of CPU.

    python -m tests.benchmarks.tracking [NAME ...]

Each figure is one whole process with a new output folder, so it includes the imports and a new store. The server
answers at once, which gives MLflow its largest share.
"""

import sys
import tempfile

from tests.benchmarks.repeats import timed
from tests.support.fake_server import FakeServer, verdict
from tests.support.studies import echo

COMMANDS = {
    "cell": ["experiment=quick"],
    "sweep": ["-m", "experiment=narrative", "rubric=narrative_code"],
    "traces": ["lane=divergence", "script=divergence_public", "rubric=divergence_code", "mlflow.traces=all"],
}


def measure(server, name):
    seconds = {}
    for enabled in ("false", "true"):
        with tempfile.TemporaryDirectory() as folder:
            logging = f"mlflow.enabled={enabled}"
            seconds[name, enabled] = timed(
                *COMMANDS[name], *server.overrides(), f"output_dir={folder}", logging
            )[1]
            if name == "cell":
                seconds["analyse", enabled] = timed("analyse", folder, "thresholds.divergence=0.9", logging)[
                    1
                ]
    for what in dict.fromkeys(what for what, _ in seconds):
        rest, whole = seconds[what, "false"], seconds[what, "true"]
        print(f"{what:<10}{rest:6.1f} s without MLflow, {whole - rest:+6.1f} s with it", flush=True)


if __name__ == "__main__":
    with FakeServer() as fake:
        fake.behave = lambda call: verdict(1) if call.judging else f"{echo(call)} Reply {call.seed}."
        for chosen in sys.argv[1:] or COMMANDS:
            measure(fake, chosen)
