"""What people do in the workbench, in a real browser. The server has keys and a root path."""

import io
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.stats import binomtest

from tests.api import ok

EXAMPLES = Path(__file__).parents[3] / "examples"
STUDY = pd.read_csv(EXAMPLES / "study.csv")


def upload(table, name="table.csv"):
    return {"name": name, "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}


def train(server, name, table=STUDY, **options):
    files = {"data": ("table.csv", table.to_csv(index=False))}
    options = {"target": "status", "method": "lda"} | options
    return ok(server.client.post(f"/v1/models/{name}", params=options, files=files))


def press(place, name):
    place.get_by_role("button", name=name).first.press("Enter")


def test_signing_in_once_opens_reports_and_the_workbench(visitor, server):
    train(server, "guarded")
    visitor.goto("v1/models/guarded/report?priors=sick:0.01")
    visitor.get_by_label("Key").fill("not the key")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_have_text("This server does not know that key.")

    visitor.get_by_label("Key").fill(server.client.headers["authorization"].split()[1])
    visitor.keyboard.press("Enter")
    expect(visitor.locator(".rule")).to_contain_text("sick 1.0%")
    visitor.goto("./")
    expect(visitor.get_by_role("link", name="guarded")).to_be_visible()
    press(visitor, "Sign out")
    expect(visitor.get_by_role("heading", name="Sign in")).to_be_visible()
    assert visitor.request.get("v1/models").status == 401


def test_from_an_example_to_a_stored_screening_rule(page, server):
    page.goto("./")
    press(page, "Screening study")
    expect(page.get_by_label("Read status as")).to_have_value("target")
    press(page, "Train")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("study version 1")

    page.get_by_role("spinbutton", name="Prevalence of").fill("1.5")
    page.get_by_role("slider", name="Prevalence of").press("ArrowRight")
    page.get_by_role("spinbutton", name="from a probability of").fill("5")
    page.keyboard.press("Tab")
    rule = {"priors": {"sick": 0.02}, "threshold": {"sick": 0.05}}
    query = {name: json.dumps(value) for name, value in rule.items()}
    study = ok(server.client.get("/v1/models/study/analysis", params=query))
    (_, alarms), (missed, found) = study["validation"]["confusion"]
    hits, false = 20 * found / 200, 980 * alarms / 200
    low, high = binomtest(found, 200).proportion_ci(method="wilson")
    expect(page.locator(".tile").nth(2)).to_contain_text(f"{hits / (hits + false):.1%}")
    expect(page.locator(".tile").first).to_contain_text(f"{low:.1%} to {high:.1%}")
    expect(page.locator("li.found b")).to_have_text(str(round(hits)))
    expect(page.locator("#findings")).to_contain_text("reaches 0.05")
    expect(page.locator("#mistakes")).to_contain_text(f"{alarms + missed} held-out rows wrong")

    press(page, "Store as the default")
    expect(page.get_by_role("heading", level=1)).to_have_text("study version 2")
    expect(page.get_by_role("spinbutton", name="Prevalence of")).to_have_value("2")
    assert rule.items() <= ok(server.client.get("/v1/models/study"))["options"].items()
    expect(page.locator("#versions")).to_contain_text("sick at 2.0%Threshold 5.0%")
    press(page, "Roll back")
    expect(page.locator("header.model")).to_contain_text("Not in service")
    assert ok(server.client.get("/v1/models/study"))["version"] == 1


def test_scoring_testing_and_the_curl_line(page, server, tmp_path):
    train(server, "scored", method="qda")
    train(server, "scored")
    page.goto("./#/models/scored")
    for feature, value in {"glucose": "6.3", "pressure": "120", "bmi": "29"}.items():
        page.get_by_label(feature).fill(value)
    page.keyboard.press("Enter")
    answer = ok(server.client.post("/v1/models/scored/predict", json={"rows": [[6.3, 120, 29]]}))
    expect(page.locator(".bars dd").first).to_have_text(f"{answer['posterior']['sick'][0]:.1%}")
    expect(page.locator(".signed dt").first).to_have_text("glucose")

    glucose = page.get_by_label("glucose")
    limits = f"{STUDY.glucose.min():g} to {STUDY.glucose.max():g}"
    expect(glucose).to_have_attribute("placeholder", limits)
    glucose.fill("6300")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("no class")
    expect(glucose).to_have_attribute("aria-invalid", "true")

    awkward = tmp_path / "it's; $new.csv"
    awkward.write_text(STUDY.to_csv(index=False))
    page.locator("#batch input[type=file]").set_input_files(awkward)
    with page.expect_download() as saved:
        press(page, "Score and download")
    scored = saved.value.path().read_bytes()
    assert len(pd.read_csv(io.BytesIO(scored))) == len(STUDY)
    key = server.client.headers["authorization"].split()[1]
    shell = {"cwd": tmp_path, "env": os.environ | {"KEY": key, "no_proxy": "*"}}
    line = page.locator("#curl pre").text_content()
    assert subprocess.check_output(["bash", "-c", line], **shell) == scored

    press(page, "Compare")
    page.locator("#external input[type=file]").set_input_files(awkward)
    press(page.locator("#external"), "Test")
    expect(page.locator("#external")).to_contain_text(re.compile(r"decide \S+% of rows alike"))
    with page.expect_download() as saved:
        press(page, "Download the validation report")
    assert "Decision curve" in saved.value.path().read_text()
    press(page.locator("#monitor"), "Refresh")
    expect(page.locator("#monitor")).to_contain_text(re.compile(r"scored [\d,]+ rows"))


def test_the_key_for_scoring_scores_a_file_with_a_bad_row(visitor, server):
    train(server, "limited")
    visitor.request.post("v1/session", headers={"authorization": "Bearer the-key-for-scoring"})
    visitor.goto("./")
    visitor.get_by_role("link", name="limited").click()
    titles = ["Score one case", "Score a file", "Versions", "Monitor"]
    expect(visitor.get_by_role("heading", level=2)).to_have_text(titles)

    table = STUDY.head(3).astype(object).assign(tag=['a, "b"', "c", "d"])
    table.loc[1, "bmi"] = "tall"
    visitor.locator("input[type=file]").set_input_files(upload(table))
    visitor.get_by_label("A column to copy").fill("tag")
    press(visitor, "Score and download")
    expect(visitor.get_by_role("alert")).to_contain_text("'tall'")
    visitor.get_by_label("If a row cannot be read").select_option(index=1)
    with visitor.expect_download() as saved:
        press(visitor, "Score and download")
    assert pd.read_csv(saved.value.path())["class"].isna().tolist() == [False, True, False]
    expect(visitor.locator("#batch tbody th")).to_have_text(table.tag.tolist())
    expect(visitor.locator("#batch aside")).to_contain_text("could not be scored")
    expect(visitor.get_by_role("alert")).to_have_count(0)


def test_a_pool_whose_class_is_called_na(page, server):
    x = np.random.default_rng(0).normal(size=(200, 2)).round(3)
    table = pd.DataFrame(x, columns=["east", "north"])
    table["region"] = np.where(np.hypot(*x.T) > 1.2, "NA", "EU")
    page.goto("./")
    page.locator("input[type=file]").set_input_files(upload(table, "rings.csv"))
    page.get_by_label("The text NA is").select_option("A value")
    expect(page.get_by_label("The class to predict")).to_have_value("region")
    press(page, "Train")
    expect(page.locator("#findings")).to_contain_text(re.compile(r"training rows.*% lower than"))
    page.get_by_label("east").fill("2.5")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text("The model says NA")
    expect(page.locator(".signed dt")).to_have_text(["east"])


def test_a_messy_file_with_markup_in_its_names_on_a_phone(page, server):
    markup = '<img src=x onerror="alert(1)">'
    table = STUDY.rename(columns={"bmi": markup}).replace("sick", "<b>__proto__</b>")
    table.insert(0, "patient_id", [f"p{n}" for n in range(len(table))])
    table["ward"] = np.arange(len(table)) % 3
    table.loc[::25, "pressure"] = -999
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("./")
    page.locator("input[type=file]").set_input_files(upload(table, "Ward 7 (März).csv"))
    page.get_by_label("The class to predict").select_option("status")
    expect(page.get_by_role("main")).to_contain_text(re.compile("-999.*na_values"))
    page.get_by_label("Codes for missing values").fill("-999")
    page.keyboard.press("Tab")
    expect(page.get_by_role("row", name="pressure")).to_contain_text("16")
    expect(page.get_by_label("Read patient_id as")).to_have_value("left_out")
    page.get_by_label("Read ward as").select_option("category")
    page.get_by_label("Read glucose as").select_option("left_out")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "Train")

    expect(page.locator("#findings")).to_contain_text(markup)
    expect(page.locator(".people")).to_contain_text("1,000")
    card = ok(server.client.get("/v1/models/Ward-7-Marz"))
    assert card["features"] == ["pressure", markup, "ward"]
    assert card["levels"] == {"ward": ["0", "1", "2"]}
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("file", "values", "verdict"),
    [("altman", [0.1, 0.2, 0.1, 1, 1], "Zone grey"), ("senility", [10, 8, 7, 5], "says senile")],
)
def test_an_imported_model_shows_what_it_has(page, server, file, values, verdict):
    document = json.loads((EXAMPLES / f"{file}.json").read_text())
    ok(server.client.post(f"/v1/models/{file}/import", json=document))
    page.goto(f"./#/models/{file}/case")
    for j, value in enumerate(values):
        page.locator("#case input").nth(j).fill(str(value))
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text(verdict)
    expect(page.get_by_role("alert")).to_have_count(0)
