"""A real MinIO, on a free loopback port and with made-up keys."""

import os
import shutil
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.server import eventually

TOOLS = Path(__file__).parents[1] / ".tools/minio/bin"
MINIO = shutil.which("minio", path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
USER, SECRET = "made-up-user", "made-up-secret"


class Minio:
    def __init__(self, folder):
        if not MINIO:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("Needs minio, which `make test` installs if micromamba is there.")
        (folder / "data/models").mkdir(parents=True)
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"

    def start(self):
        command = [MINIO, "server", "data", "--address", self.address, "--certs-dir", "certs"]
        keys = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(self.folder)}
        self.process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=keys | quiet,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(self.is_up)

    def is_up(self):
        with suppress(httpx.TransportError):
            url = f"http://{self.address}/minio/health/cluster"
            return httpx.get(url, trust_env=False).is_success

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_store(self):
        return f"s3://models/{uuid.uuid4().hex}/nested"


def point_at(address, patch):
    """Set before any client is made, or it would look for credentials elsewhere."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
    patch.setenv("AWS_ALLOW_HTTP", "true")
    patch.setenv("AWS_ACCESS_KEY_ID", USER)
    patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
