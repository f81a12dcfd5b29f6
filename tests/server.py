"""A real server process, on a free loopback port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

SEPARATRIX = (str(Path(sys.executable).with_name("separatrix")),)


@dataclass
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen
    log_path: Path

    @property
    def port(self):
        return httpx.URL(self.url).port

    def log(self):
        return self.log_path.read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def busy_child(self):
        """The process that is at work, once there is one."""

        def running():
            with suppress(psutil.NoSuchProcess):
                forks = [fork for child in self.children() for fork in child.children()]
                return [fork for fork in forks if fork.status() == psutil.STATUS_RUNNING]

        return eventually(running)[0]

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running_server(store, *, command=SEPARATRIX, cwd=None, **settings):
    """Serve `store` with settings such as `workers=2`. The client sends `api_key`, if given."""
    settings = {"store": store, "port": 0, "unready_seconds": 0} | settings
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SEPARATRIX_")}
    environment |= {f"SEPARATRIX_{name.upper()}": str(value) for name, value in settings.items()}
    headers = {"authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
    with (
        tempfile.TemporaryDirectory() as temporary,
        (log_path := Path(temporary, "server.log")).open("w") as log,
        subprocess.Popen(
            [*command, "serve"],
            env=environment | {"TMPDIR": temporary},
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            url = re.search(r"http://\S+", process.stdout.readline())
            assert url, log_path.read_text()
            with httpx.Client(
                base_url=url[0], headers=headers, timeout=60, trust_env=False
            ) as client:
                with suppress(httpx.TransportError):
                    client.get("/health/ready").raise_for_status()
                assert process.poll() is None, log_path.read_text()
                yield Server(url[0], client, process, log_path)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
