import json
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from separatrix import fit
from separatrix_service.cli import main
from separatrix_service.store import Store
from separatrix_service.training import fitting
from tests import oracles
from tests.api import in_process, ok
from tests.samples import gaussian
from tests.server import SEPARATRIX, eventually


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(fitting, "SMALL_CELLS", 0)


def frame_of(rows=600, offset=0):
    x, labels, features = gaussian(rows, 3, apart=0.5)
    return pd.DataFrame(x + offset, columns=features).assign(y=labels)


def write_parts(frame, count, suffix="csv"):
    for i, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        part = frame.iloc[rows, :: -1 if i % 2 else 1]
        getattr(part, f"to_{suffix}")(f"part{i:02}.{suffix}", index=False)
    return f"part*.{suffix}"


def posteriors(*arguments):
    assert main(["predict", "m", *arguments, "--output", "scores.parquet"]) == 0
    return pd.read_parquet("scores.parquet").filter(like="posterior.").to_numpy()


def in_memory(frame, **options):
    x = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
    return fit(x, frame.y, **options).predict(x).posterior


def test_a_running_server_serves_what_the_command_trained(capsys):
    call, files = in_process("models"), write_parts(frame_of(), 3)
    assert main(["train", "m", files, "--target", "y", "--priors", "c0:0.1", "c1:0.2"]) == 0
    assert "Stored m@1" in capsys.readouterr().out
    answer = ok(call("POST", "/v1/models/m/predict", json={"rows": [[0, 0, 0]]}))
    assert answer["priors"] == pytest.approx({"c0": 0.1, "c1": 0.2, "c2": 0.7})
    assert_allclose(posteriors(files, "--priors", "null"), in_memory(frame_of()), atol=1e-9)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("method", ["lda", "qda"])
def test_streaming_files_sorted_by_class_at_a_large_offset(streamed, suffix, method):
    frame = frame_of(offset=1e9).sort_values("y")
    files = write_parts(frame, 7, suffix)
    assert main(["train", "m", files, "--target", "y", "--method", method]) == 0
    assert Store("models").card("m")["validation"]["sampled_rows"] == 600
    assert_allclose(posteriors(files), in_memory(frame, method=method), rtol=0, atol=1e-9)


def test_a_level_and_a_spelling_that_first_appear_in_the_last_file(streamed):
    frame = frame_of()
    frame["site"] = ["north", "south"] * 280 + ["east"] * 40
    typed = frame.assign(y=np.where(frame.index < 30, frame.y.str.upper(), frame.y))
    files = write_parts(typed, 12)
    assert (
        main(["train", "m", files, "--target", "y", "--method", "lda", "--label-case", "merge"])
        == 0
    )
    assert_allclose(posteriors(files), in_memory(frame, method="lda"), atol=1e-9)


@pytest.mark.parametrize(
    ("flags", "named"), [(["--select", "stepwise"], "select=stepwise"), ([], "missing=drop")]
)
def test_what_needs_every_row_is_held_in_memory_or_refused_by_name(
    streamed, monkeypatch, capsys, flags, named
):
    frame = frame_of()
    frame.iloc[500, 1] = np.nan
    command = ["train", "m", write_parts(frame, 4), "--target", "y", *flags]
    assert main(command) == 0
    monkeypatch.setattr(fitting, "HELD_CELLS", 100)
    assert main(command) == 2
    assert named in capsys.readouterr().err


def test_streaming_drops_incomplete_rows_when_told_to(streamed, capsys):
    frame = frame_of()
    frame.iloc[140:310, 1] = np.nan
    assert main(["train", "m", write_parts(frame, 4), "--target", "y", "--missing", "drop"]) == 0
    assert "170 rows" in capsys.readouterr().err
    assert sum(Store("models").card("m")["class_counts"].values()) == 430


def test_priors_are_estimated_once_for_all_files():
    frame = frame_of().sort_values("y").iloc[150:]
    files = write_parts(frame, 5)
    assert main(["train", "m", files, "--target", "y", "--method", "lda"]) == 0
    x = frame.drop(columns="y")
    expected = fit(x, frame.y, method="lda").predict(x, priors="estimate").posterior
    assert_allclose(posteriors(files, "--priors", "estimate"), expected, atol=1e-8)


def test_failures_have_exit_codes_and_leave_the_old_output(tmp_path, capsys):
    files = write_parts(frame_of(), 2)
    assert main(["train", "m", "nothing*.csv", "--target", "y"]) == 2
    assert main(["predict", "m", files]) == 2
    assert main(["train", "m", files, "--target", "y"]) == 0
    assert main(["predict", "m", files, "-o", "part00.csv"]) == 2
    assert main(["predict", "m", files, "-o", "no/folder.csv"]) == 1
    (tmp_path / "part02.csv").write_text("f0,f1,f2\n1,2,oops\n")
    (tmp_path / "out.csv").write_text("earlier")
    assert main(["predict", "m", files, "-o", "out.csv"]) == 2
    assert "row 2 of 'part02.csv'" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.glob("*out*")] == ["earlier"]


def test_ctrl_c_leaves_no_half_output(tmp_path):
    files = write_parts(frame_of(300_000), 1, "parquet")
    assert main(["train", "m", files, "--target", "y", "--method", "lda"]) == 0
    for i in range(1, 30):
        (tmp_path / f"part{i:02}.parquet").hardlink_to("part00.parquet")
    with subprocess.Popen([*SEPARATRIX, "predict", "m", files, "-o", "out.csv"]) as process:
        eventually(lambda: list(tmp_path.glob(".out.csv*")))
        process.send_signal(signal.SIGINT)
    assert (process.returncode, list(tmp_path.glob("*out*"))) == (130, [])


def test_a_local_cluster_starts_itself():
    files = write_parts(frame_of(), 3)
    command = [
        *SEPARATRIX,
        "train",
        "m",
        files,
        "--target",
        "y",
        "--method",
        "lda",
        "--cluster",
        "local",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr
    assert_allclose(posteriors(files), in_memory(frame_of(), method="lda"), atol=1e-9)


def test_models_and_report(tmp_path, capsys):
    train = ["train", "m", write_parts(frame_of(), 1), "--target", "y", "--method", "lda"]
    assert main(train) == main([*train, "--priors", "c0:0.01", "--activate", "false"]) == 0
    assert "Stored m@2 in models, not active" in capsys.readouterr().out
    assert main(["models"]) == main(["models", "m"]) == 0
    _, listed, _, first, second = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (listed, first[:3], second[:3]) == (first, ["m", "1", "yes"], ["m", "2", "no"])
    accuracy = Store("models").card("m@1")["validation"]["accuracy"]
    assert first[5] == second[5] == f"{accuracy:.3f}"
    assert main(["models", "other"]) == 2

    assert main(["report", "m@2", "-o", "study.json", "--priors", "uniform"]) == 0
    served = ok(in_process("models")("GET", "/v1/models/m@2/analysis?priors=uniform"))
    assert json.loads((tmp_path / "study.json").read_text()) == served
    assert main(["report", "m", "--output", "study.html"]) == 0
    assert "</html>" in (tmp_path / "study.html").read_text()
    with pytest.raises(SystemExit):
        main(["report", "m", "--output", "study.pdf"])


def test_evaluate_on_several_files_against_another_version(tmp_path, capsys):
    files = write_parts(frame := frame_of().sort_values("y"), 3)
    for method in ("lda", "qda"):
        assert main(["train", "m", files, "--target", "y", "--method", method]) == 0
    capsys.readouterr()
    assert main(["evaluate", "m", files, "--against", "m@1", "--output", "found.json"]) == 0
    found, printed = json.loads((tmp_path / "found.json").read_text()), capsys.readouterr().out
    truth = frame.y.str[1].astype(int).to_numpy()
    x, labels = frame.drop(columns="y").to_numpy(), frame.y.to_numpy(str)
    lda, qda = (
        -np.log(oracles.posterior(x, labels, x, pooling=pooling)[range(600), truth]).mean()
        for pooling in (1, 0)
    )
    assert (found["rows"], found["log_loss"]) == (600, pytest.approx(qda))
    assert found["comparison"]["log_loss"]["difference"] == pytest.approx(qda - lda)
    assert f"{qda:.3f}" in printed
    assert "m@2 minus m@1" in printed
    assert main(["evaluate", "m", files, "--priors", "uniform", "-o", "found.html"]) == 0
    assert "</html>" in (tmp_path / "found.html").read_text()
    assert main(["evaluate", "m", files, "--against", "m@9"]) == 2
    assert main(["evaluate", "m", "found.json", "-o", "found.json"]) == 2


def test_check_and_copy(tmp_path, capsys):
    assert main(["train", "m", write_parts(frame_of(), 1), "--target", "y", "--method", "lda"]) == 0
    assert main(["copy", "models", "backup"]) == main(["check", "--store", "backup"]) == 0
    assert "Copied 1 version of 1 model" in capsys.readouterr().out
    (tmp_path / "models/m/state.json").unlink()
    assert main(["check"]) == main(["copy", "models", "backup"]) == 1
    assert "--repair" in capsys.readouterr().err
    assert main(["check", "--repair"]) == 0
    (tmp_path / "models/m/v1.joblib").write_text("damaged")
    assert main(["check", "--repair"]) == 1
    assert main(["copy", "backup", "models"]) == main(["check"]) == 0


@pytest.mark.parametrize(
    "command",
    [
        "copy modles backup",
        "copy . .",
        "copy . gs://bucket/x",
        "check --store modles",
        "predict m rows.csv --store modles",
        "train m rows.csv --store https://host/x",
        "train m rows.csv --store rows.csv",
    ],
)
def test_a_mistyped_store_is_refused_and_not_made(tmp_path, command):
    (tmp_path / "rows.csv").write_text("x,y\n1,a\n")
    assert main(command.split()) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
