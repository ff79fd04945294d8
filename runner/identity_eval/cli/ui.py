"""identity-eval ui"""

import os
import socket
import subprocess
import sys
import webbrowser
from argparse import Namespace

from identity_eval.cli import announce
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.config.settings import validate
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.schema import suggestion
from identity_eval.report.mlflow.store import (
    DATABASE,
    QUIET_ENVIRONMENT,
    artifacts_uri,
    has_own_store,
    opened,
    store_uri,
)
from identity_eval.report.mlflow.tracking import cause_of
from identity_eval.report.terminal import say
from identity_eval.store.folder import check_writable

_READ_ONLY = (
    "MLflow writes to a store that it shows, so copy the folder and give the copy as output_dir. "
    "Each report.html opens where it is."
)


def main(arguments: Namespace) -> int:
    with composing(sources_of(arguments)) as composer:
        settings = validate(composer.cells()[0])
    output_dir = settings.output_dir
    uri = store_uri(output_dir)
    if uri.startswith(("http://", "https://")):
        say("MLFLOW_TRACKING_URI names a server, which has its own UI: open that address.")
        webbrowser.open(uri)
        return 0
    if has_own_store(output_dir) and not (output_dir / DATABASE).exists():
        raise InputError(f"{output_dir} has no MLflow store yet: run something first, or set output_dir=DIR")
    check_writable(output_dir, _READ_ONLY)
    try:
        socket.create_server(("127.0.0.1", arguments.port)).close()
    except (OSError, OverflowError):
        raise InputError(f"cannot listen on port {arguments.port}; choose another with --port") from None
    try:
        with opened(output_dir) as client:
            ids = {one.name: one.experiment_id for one in client.search_experiments()}
    except Exception as error:
        raise CellError(f"cannot open the MLflow store ({cause_of(error)})") from None
    name = settings.mlflow.experiment
    if name not in ids and name != "identity-eval":
        raise InputError(
            f"MLflow has no experiment '{name}'.{suggestion(name, ids)} It has: {', '.join(ids)}"
        )
    # The UI's own first page is about traces, and shows no run.
    page = f"#/experiments/{ids[name]}/runs?workflowType=machine_learning" if name in ids else "#/experiments"
    address = f"http://127.0.0.1:{arguments.port}/{page}"
    say("Starting MLflow's server.")
    sys.stdout.flush()
    # This process becomes the server, so that signals reach it. Another one waits for its first answer.
    line = f"MLflow UI: {address} (Ctrl-C stops it)"
    subprocess.Popen([sys.executable, "-I", announce.__file__, str(arguments.port), str(os.getpid()), line])
    # The URI can hold a password, so it stays off the command line. The job workers are of no use here.
    extra = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", "127.0.0.1", "--port", str(arguments.port), "--workers", "1", "--no-serve-artifacts"]
    if artifacts := artifacts_uri(output_dir):
        # Or experiments that are made in the UI would keep theirs in the working folder.
        options += ["--default-artifact-root", artifacts]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    return os.execve(sys.executable, command, os.environ | QUIET_ENVIRONMENT | extra)
