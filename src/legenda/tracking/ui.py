"""MLflow's UI on the project's store."""

import os
import sys
from typing import NoReturn

from legenda.tracking.store import connect, tracking_uri

_QUIET = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # nine more processes, for features not in use
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",  # a price list, fetched from the internet
}


def runs_page() -> str:
    """The path of the table of runs, which MLflow's front page hides behind its LLM tools."""
    with connect() as store:
        return f"/#/experiments/{store.experiment}/runs?workflowType=machine_learning"


def serve(port: int) -> NoReturn:
    """Become the server, on loopback: it has no passwords."""
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    store = {"MLFLOW_BACKEND_STORE_URI": tracking_uri()}  # not an argument: it may hold a password
    os.execve(sys.executable, command, _QUIET | dict(os.environ) | store)
