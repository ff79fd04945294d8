"""Reading back what was logged to an output folder's MLflow store."""

from identity_eval.report.mlflow.store import store_uri


def logged_runs(output_dir, experiment="identity-eval"):
    from mlflow import MlflowClient

    client = MlflowClient(store_uri(output_dir))
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def logged_traces(output_dir, experiment="identity-eval"):
    client, runs = logged_runs(output_dir, experiment)
    traces = client.search_traces(locations=[runs[0].info.experiment_id], max_results=500)
    return sorted(traces, key=lambda trace: trace.info.request_time)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
