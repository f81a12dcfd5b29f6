name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2 # To install MinIO.
      - run: .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker compose up --build --wait
      - name: Train and score in the container
        run: |
          curl --fail-with-body -F data=@examples/iris.csv 'localhost:8000/v1/models/iris?target=species'
          curl --fail-with-body --json '{"rows": [[6.0, 2.9, 4.9, 1.6]]}' localhost:8000/v1/models/iris/predict
      - if: failure()
        run: docker compose logs
