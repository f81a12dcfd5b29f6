"""What our own parsers read, valid and mangled: an answer or a refusal, but never a 500."""

import asyncio
import json
import os
from functools import cache
from io import BytesIO
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from separatrix import SeparatrixError
from separatrix_service.http.bodies import receive_upload
from separatrix_service.limits import Limits
from separatrix_service.tables import Format, Partition, Source
from separatrix_service.tables.formats import json_rows, workbook
from tests.api import as_csv, in_process, ok
from tests.samples import B

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))  # Set it for a long, unseeded run.
fuzzed = settings(
    max_examples=EXAMPLES or 150,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
ANYTHING = st.recursive(CELLS, lambda inner: st.lists(inner, max_size=3), max_leaves=5)
TYPES = {"FP64": "<f8", "FP32": "<f4", "FP16": "<f2", "INT64": "<i8", "UINT8": "u1", "BOOL": "?"}


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    call = in_process(tmp_path_factory.mktemp("models"))
    ok(call("POST", "/v1/models/b", json=B.json(method="lda")))
    return call


def rarely(draw, usual, odd):
    return draw(odd) if draw(st.integers(0, 11)) == 7 else usual


def mangled(draw, body):
    for _ in range(rarely(draw, 0, st.integers(1, 3))):
        at, cut = draw(st.integers(0, len(body))), draw(st.sampled_from([0, 1, 4, 999]))
        body = body[:at] + draw(st.binary(max_size=3) | st.just(b"\r\n")) + body[at + cut :]
    return body


@st.composite
def inferences(draw):
    rows, inputs, blobs = draw(st.integers(1, 3)), [], b""
    for name in draw(
        st.sampled_from([["x"], ["x", "priors"], ["x1", "x2"], ["x2", "x1", "priors"]])
    ):
        shape = [rows] if name[-1].isdigit() else [rows, 2]
        datatype, count = draw(st.sampled_from([*TYPES, "BYTES"])), int(np.prod(shape))
        tensor = {"name": name, "shape": shape, "datatype": datatype}
        if draw(st.booleans()):
            tensor["data"] = [rarely(draw, 0.5, ANYTHING) for _ in range(count)]
        else:
            if datatype == "BYTES":
                texts = [rarely(draw, b"0.5", st.binary(max_size=4)) for _ in range(count)]
                blob = b"".join(len(text).to_bytes(4, "little") + text for text in texts)
            else:
                blob = np.full(count, 0.5).astype(TYPES[datatype]).tobytes()
                blob = rarely(draw, blob, st.binary(min_size=len(blob), max_size=len(blob)))
            tensor["parameters"], blobs = {"binary_data_size": len(blob)}, blobs + blob
        key = draw(st.sampled_from(sorted(tensor)))
        inputs.append(tensor | {key: rarely(draw, tensor[key], ANYTHING)})
    options = ["min_posterior", "priors", "costs", "outputs", "binary_data_output", "bad_rows"]
    parameters = rarely(draw, {}, st.dictionaries(st.sampled_from(options), ANYTHING))
    head = json.dumps({"inputs": inputs, "parameters": parameters}).encode()
    length = rarely(draw, str(len(head)), st.text("0123456789-", max_size=20))
    return mangled(draw, head + blobs), length


@fuzzed
@given(inferences())
def test_tensors(call, inference):
    body, length = inference
    headers = {"inference-header-content-length": length}
    answer = call("POST", "/v2/models/b/infer", content=body, headers=headers)
    assert answer.status_code in (200, 400, 413, 422), answer.text


@st.composite
def row_bodies(draw):
    width, names = draw(st.integers(1, 3)), draw(st.sampled_from([None, "abc", "a]}"]))
    usual = st.floats(-9, 9) | st.integers(-9, 9) | st.none()
    rows = [
        [rarely(draw, draw(usual), ANYTHING) for _ in range(rarely(draw, width, st.integers(0, 4)))]
        for _ in range(draw(st.integers(1, 4)))
    ]
    rows = [dict(zip(names, row, strict=False)) for row in rows] if names else rows
    keys = st.sampled_from(["id", "columns", "labels", 'a"rows'])
    others = rarely(draw, {}, st.dictionaries(keys, ANYTHING | st.just({"rows": [[1]]})))
    body = dict(draw(st.permutations([("rows", rows), *others.items()])))
    return mangled(draw, json.dumps(body, indent=draw(st.sampled_from([None, 1]))).encode())


@fuzzed
@given(row_bodies())
def test_the_quick_reader_of_json_agrees_with_the_general_one(body):
    def outcome(**constants):
        with patch.multiple(json_rows, **constants):
            try:
                table, options = json_rows.read_json(body, Limits())
            except SeparatrixError as error:
                return error.code
        columns = map(table.column, range(len(table.names)))
        cells = [[table.notation.name(c.values[code]) for code in c.codes] for c in columns]
        return table.names, table.named, cells, options

    assert outcome(_FEW_BYTES=0, _PIECE=8) == outcome(_FEW_BYTES=10**9)


@st.composite
def delimited(draw):
    delimiter, end = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    odd = st.text(',;\t\n\r" 1.-x\ufeff\0', max_size=4)
    rows = [["x1", "x2", "tag"], *[["3", "2.5", '"a"']] * draw(st.integers(0, 4))]
    lines = [delimiter.join(rarely(draw, cell, odd) for cell in row) for row in rows]
    around = [rarely(draw, [], st.lists(odd | st.just("sep=;"), max_size=2)) for _ in range(2)]
    return mangled(draw, end.join(around[0] + lines + around[1]).encode())


@fuzzed
@given(delimited(), st.sampled_from(["", "id=tag", "header=false", "bad_rows=abstain"]))
def test_delimited_text(call, body, query):
    answer = call("POST", f"/v1/models/b/predict?{query}", **as_csv(body))
    assert answer.status_code in (200, 400, 422), answer.text


@cache
def workbook_parts():
    book = openpyxl.Workbook()
    for row in ["x1", "x2"], [3, "=A2-1"], ["=1+1", 2]:
        book.active.append(row)
    book.save(file := BytesIO())
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@fuzzed
@given(st.data())
def test_the_scan_for_formulas(data):
    with ZipFile(file := BytesIO(), "w") as archive:
        for name, xml in workbook_parts().items():
            for content in rarely(data.draw, [xml], st.just([])):
                archive.writestr(name, mangled(data.draw, content))
    source = Source(mangled(data.draw, file.getvalue()), Format.XLSX)
    try:
        cells = workbook._uncalculated(Partition(source, None, Limits(), None), "Sheet")
    except SeparatrixError as error:
        cells = error.code
    assert cells in ("unreadable_table", "inflated_bytes_limit") or len(cells) <= 2


def form(*parts):
    """Each part is its Content-Disposition's parameters, any other headers, and its content."""
    each = b"--edge\r\nContent-Disposition: form-data; %s\r\n%s\r\n%s\r\n"
    return b"".join(each % part for part in parts) + b"--edge--\r\n"


@st.composite
def forms(draw):
    odd = st.binary(max_size=8)
    about = b'name="data"; filename="%s"' % rarely(draw, b"a.csv", odd)
    kind = b"Content-Type: text/csv; charset=%s\r\n" % rarely(draw, b"utf-8", odd)
    options = rarely(
        draw, b'{"min_posterior": 0.1}', ANYTHING.map(lambda v: json.dumps(v).encode())
    )
    parts = [
        (about, kind, rarely(draw, b"x1,x2\n3,2\n", odd)),
        (b'name="options"', b"", options),
        (rarely(draw, b'name="priors"', odd), b"", rarely(draw, b"a:0.5", odd)),
    ]
    parts += rarely(draw, [], st.lists(st.sampled_from(parts), max_size=2))
    boundary = rarely(draw, "boundary=edge", st.text('boundary="; eg\\', max_size=14))
    return mangled(draw, form(*draw(st.permutations(parts)))), f"multipart/form-data; {boundary}"


@fuzzed
@given(forms())
def test_forms(call, posted):
    body, kind = posted
    answer = call("POST", "/v1/models/b/predict", content=body, headers={"content-type": kind})
    assert answer.status_code in (200, 400, 415, 422), answer.text


@fuzzed
@given(st.lists(st.sampled_from([b"\r", b"\n", b"--", b"edg", b"a", b"\0"])), st.integers(1, 40))
def test_a_file_arrives_whole_however_it_is_cut_and_never_in_part(pieces, size):
    content = b"".join(pieces)
    body = form((b'name="data"; filename="a.csv"', b"", content))

    def received(body):
        chunks = [body[start : start + size] for start in range(0, len(body), size)]

        async def receive():
            return {"type": "http.request", "body": chunks.pop(0), "more_body": bool(chunks)}

        headers = {b"content-type": b"multipart/form-data; boundary=edge"}
        return asyncio.run(receive_upload({"query_string": b""}, receive, headers, Limits()))

    assert received(body).source.data == content
    with pytest.raises(SeparatrixError, match="cut short"):
        received(body[: -2 - size])
