"""Install and start each server: one worker on one core, on loopback, with telemetry off."""

import compileall
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

HERE = Path(__file__).parent
ENVIRONMENTS = Path(os.environ.get("PEER_VENVS", HERE.parent / ".peers"))
SHARED = "scikit-learn==1.9.1 numpy==2.4.6 uvicorn==0.58.0 uvloop==0.24.0 httptools==0.9.0"
PACKAGES = {
    "onnx": "fastapi==0.170.9 onnxruntime==1.32.0 skl2onnx==1.20.0 mosec==0.9.8 orjson==3.13.0",
    "mlserver": "mlserver==1.7.1 mlserver-sklearn==1.7.1",
}
QUIET = {
    "DO_NOT_TRACK": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
    "TOKIO_WORKER_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MLSERVER_HOST": "127.0.0.1",
    "MLSERVER_DEBUG": "false",
    "MLSERVER_GZIP_ENABLED": "false",
    "MLSERVER_METRICS_ENDPOINT": "",
    "MLSERVER_PARALLEL_WORKERS": "0",
}


def program(environment: str, name: str) -> Path:
    """A program of a peer's environment, which is installed on first use."""
    folder = ENVIRONMENTS / environment
    if not (folder / "bin" / name).exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", "3.11", folder], check=True)
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
        subprocess.run([*install, *SHARED.split(), *PACKAGES[environment].split()], check=True)
    return folder / "bin" / name


def make_models(folder: Path) -> None:
    for package in "core", "service":  # The peers are installed with their bytecode too.
        compileall.compile_dir(HERE.parents[1] / package, quiet=1)
    program("mlserver", "mlserver")
    command = [program("onnx", "python"), HERE / "make_model.py"]
    subprocess.run(command, cwd=folder, env=os.environ | QUIET, check=True)


@contextmanager
def started(server: str, folder: Path) -> Iterator[tuple[int, int]]:
    """The process's id and its port, as soon as it has been launched."""
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        port, spare = (str(listener.getsockname()[1]) for listener in (one, two))
    if server == "separatrix":
        command = [Path(sys.executable).with_name("separatrix"), "serve", "--port", port]
    elif server == "mlserver":
        command = [program("mlserver", "mlserver"), "start", "."]
    elif server == "mosec":
        command = [program("onnx", "python"), HERE / "batching.py", "--address", "127.0.0.1"]
        command += ["--port", port, "--path", folder / f"mosec-{port}", "--log-level", "error"]
    else:
        command = [program("onnx", "uvicorn"), f"hand_written:with_{server}", "--factory"]
        command += ["--host", "127.0.0.1", "--port", port, "--no-access-log"]
    environment = os.environ | QUIET | {"MLSERVER_HTTP_PORT": port, "MLSERVER_GRPC_PORT": spare}
    if server != "separatrix":
        environment["PYTHONPATH"] = str(HERE)
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["taskset", "-c", "0", *command], cwd=folder, env=environment, process_group=0, **silent
    ) as process:
        try:
            yield process.pid, int(port)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def settle(pid: int) -> None:
    """Wait until a server has finished starting, which it may go on with after it answers."""
    before, used = -1.0, 0.0
    while used - before > 0.03:
        time.sleep(0.4)
        before, used = used, sum(sum(process.cpu_times()[:2]) for process in family(pid))
