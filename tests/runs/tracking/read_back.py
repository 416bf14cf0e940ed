"""Prints, as JSON, what MLflow's and TensorBoard's own readers make of a tracked run."""

import json
import math
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Series = dict[str, list[tuple[int, float | str]]]


def json_number(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def read_mlflow(uri: str, experiment: str, downloads: str) -> list[dict[str, Any]]:
    """Describes each run of the experiment, and downloads its artifacts."""
    os.environ.update(
        MLFLOW_TRACKING_URI=uri,
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
        no_proxy="127.0.0.1",
    )
    from mlflow import MlflowClient

    client = MlflowClient()
    Path(downloads).mkdir(exist_ok=True)
    runs = []
    for run in client.search_runs([client.get_experiment_by_name(experiment).experiment_id]):
        series: Series = {}
        for name in run.data.metrics:
            history = sorted(client.get_metric_history(run.info.run_id, name), key=lambda point: point.step)
            series[name] = [(point.step, json_number(point.value)) for point in history]
        for artifact in client.list_artifacts(run.info.run_id):
            client.download_artifacts(run.info.run_id, artifact.path, downloads)
        runs.append(
            {
                "id": run.info.run_id,
                "name": run.info.run_name,
                "status": run.info.status,
                "params": run.data.params,
                "tags": run.data.tags,
                "series": series,
            }
        )
    return runs


def read_tensorboard(folder: str) -> Series:
    """Gives every scalar of every file. TensorBoard's accumulator would hide those that are repeated."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    series: Series = defaultdict(list)
    for path in sorted(Path(folder).glob("**/events.out.tfevents.*")):
        events = list(LegacyEventFileLoader(str(path)).Load())
        assert events[0].file_version == "brain.Event:2"
        for event in events:
            for value in event.summary.value:
                series[value.tag].append((event.step, json_number(value.simple_value)))
    return series


if __name__ == "__main__":
    kind, *arguments = sys.argv[1:]
    json.dump(read_mlflow(*arguments) if kind == "mlflow" else read_tensorboard(*arguments), sys.stdout)
