# Needs only Python 3.15 and make. Options go in ARGS: make run ARGS="--port 9000"
PYTHON ?= python3
UV_VERSION := 0.14.0
TOOLS := .tools/uv-$(UV_VERSION)
UV := $(TOOLS)/bin/uv
MINIO := .tools/minio
DEV := $(UV) run --frozen --all-extras

.PHONY: run test lint bench minio

run: $(UV)
	$(UV) run --frozen --no-dev separatrix serve $(ARGS)

test: $(UV) minio
	OPENBLAS_NUM_THREADS=1 $(DEV) pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(UV)
	$(UV) lock --check
	$(DEV) ruff check
	$(DEV) ruff format --check
	$(DEV) mypy
	$(DEV) lint-imports

bench: $(UV)
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" $(DEV) python -m benchmarks $(ARGS)

# The tests of S3 start a real MinIO.
minio:
	@command -v minio >/dev/null || test -x $(MINIO)/bin/minio \
	    || { command -v micromamba >/dev/null && micromamba create --yes --quiet \
	        --prefix "$(CURDIR)/$(MINIO)" --override-channels --channel conda-forge minio-server; } \
	    || echo "The tests of S3 cannot run: they need minio, or micromamba to install it."

$(UV):
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
