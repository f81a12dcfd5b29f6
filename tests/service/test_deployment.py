"""The service as it is deployed: installed elsewhere, and behind nginx."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.server import SEPARATRIX, eventually, running_server

ROOT = Path(__file__).parents[2]
IRIS = {"data": ("iris.csv", (ROOT / "examples/iris.csv").read_bytes())}
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
UV = shutil.which(os.environ.get("UV", "uv"))


def train(client, **request):
    return client.post("/v1/models/iris?target=species&method=lda", files=IRIS, **request)


def decided(client):
    answer = client.post("/v1/models/iris/predict", json={"rows": [[5.1, 3.5, 1.4, 0.2]]})
    return answer.raise_for_status().json()["class"]


@contextmanager
def behind_nginx(folder, replicas):
    """Runs deploy/nginx.conf, with only its addresses and temporary folder changed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    changes = {"/tmp/": f"{folder}/", "listen 8080": f"listen {address}"}
    changes |= {f"replica-{n}:8000": f"127.0.0.1:{r.port}" for n, r in enumerate(replicas, 1)}
    configuration = (ROOT / "deploy/nginx.conf").read_text()
    for old, new in changes.items():
        assert old in configuration
        configuration = configuration.replace(old, new)
    (path := folder / "nginx.conf").write_text(configuration)

    def is_up():
        with suppress(httpx.TransportError):
            return client.get("/health/ready").is_success

    # One process, because as root nginx would hand its work to a user who cannot enter `folder`.
    command = [NGINX, "-e", "stderr", "-c", path, "-g", "daemon off; master_process off;"]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as nginx,
        httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as client,
    ):
        try:
            eventually(is_up)
            yield client
        finally:
            nginx.terminate()


@pytest.mark.skipif(not NGINX, reason="Needs nginx.")
def test_two_replicas_behind_nginx(tmp_path):
    with (
        running_server(tmp_path / "models") as one,
        running_server(tmp_path / "models") as other,
        behind_nginx(tmp_path, [one, other]) as client,
    ):
        assert train(client, headers={"origin": str(client.base_url)}).status_code == 201
        again = [train(client, headers={"idempotency-key": "own"}) for _ in range(2)]
        assert [answer.json()["version"] for answer in again] == [2, 2]
        assert [decided(client) for _ in range(10)] == [["setosa"]] * 10
        assert all('model="iris"' in each.client.get("/metrics").text for each in (one, other))
        past_nginx_default = {"rows": [[5.1, 3.5, 1.4, 0.2]] * 100_000, "outputs": ["class"]}
        assert client.post("/v1/models/iris/predict", json=past_nginx_default).is_success
        one.kill()
        assert [decided(client) for _ in range(10)] == [["setosa"]] * 10


@pytest.mark.skipif(not NGINX, reason="Needs nginx.")
def test_restarting_the_replicas_in_turn_fails_no_request(tmp_path):
    def start(**settings):
        return stack.enter_context(running_server(tmp_path / "m", unready_seconds=1, **settings))

    def keep(calling):
        count = 0
        while not done.wait(0.002):
            count += bool(calling())
        return count

    done = threading.Event()
    with ExitStack() as stack:
        replicas = [start(), start(workers=2)]
        client = stack.enter_context(behind_nginx(tmp_path, replicas))
        train(client).raise_for_status()
        threads = stack.enter_context(ThreadPoolExecutor(4))
        callers = [threads.submit(keep, lambda: decided(client)) for _ in range(3)]
        callers.append(threads.submit(keep, lambda: train(client).raise_for_status()))
        try:
            for replica in replicas:
                replica.process.terminate()
                assert replica.process.wait(30) == 0
                start(port=replica.port)
        finally:
            done.set()
        assert all(caller.result() for caller in callers)
        assert client.get("/v1/models/iris/versions").json()["total"] == 1 + callers[-1].result()


@pytest.mark.skipif(not UV, reason="Needs uv, which `make test` provides.")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("Needs a git checkout.")
    python = tmp_path / "venv/bin/python"
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv")
    run(UV, "pip", "install", "--quiet", "--python", python, "--no-deps", package)
    # The libraries are borrowed. That leaves out the checkout, which a .pth file among them adds.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import separatrix; print(separatrix.__file__)").startswith(
        bytes(site)
    )

    command = [python.with_name("separatrix")]
    with running_server("models", command=command, cwd=tmp_path) as server:
        job = train(server.client, headers={"prefer": "respond-async"}).headers["location"]
        eventually(lambda: server.client.get(job).json()["result"])
        assert decided(server.client) == ["setosa"]
        for page in (
            "/",
            "/workbench/model/page.js",
            "/docs",
            "/openapi.json",
            "/v1/models/iris/report",
        ):
            server.client.get(page).raise_for_status()


@pytest.mark.parametrize(
    ("flags", "cure"),
    [(["--workers", "0"], "workers: Input should be"), (["--api-key", "k"], "unrecognized")],
)
def test_unusable_settings_stop_the_start(tmp_path, flags, cure):
    command = [*SEPARATRIX, "serve", "--port", "0", *flags]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert ended.returncode
    assert cure in ended.stderr
    assert "Traceback" not in ended.stderr
