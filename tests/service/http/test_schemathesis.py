"""Requests generated from our OpenAPI document: no 500, and every answer fits its schema."""

import subprocess
import sys
from pathlib import Path

from tests.server import running_server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CONFIGURATION = """
[parameters]
"path.name" = "demo"
"path.ref" = "demo"
"path.number" = "1"

[[operations]]
include-method = "DELETE"
parameters = { "path.ref" = "spare" }
"""


def test_generated_requests(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    with running_server(tmp_path / "models", max_fit_seconds=5) as server:
        training = server.client.get("/openapi.json").json()["paths"]["/v1/models/{name}"]["post"]
        example = training["requestBody"]["content"]["application/json"]["example"]
        for name in ("demo", "spare"):
            server.client.post(f"/v1/models/{name}", json=example).raise_for_status()
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run"),
                *(
                    f"{server.url}/openapi.json",
                    "--checks",
                    f"{CHECKS},response_schema_conformance",
                ),
                *("--phases", "examples,fuzzing", "--max-examples", "20", "--seed", "1"),
                *("--generation-database", "none", "--suppress-health-check", "all"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert run.returncode == 0, run.stdout
