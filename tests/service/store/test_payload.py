"""Our reader gives what joblib's does, and runs nothing."""

import io
import os
import pickle
import random
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from separatrix_service.errors import ConflictError
from separatrix_service.store.payload import dump, parse
from tests.samples import quick

DTYPES = st.sampled_from(["?", "i1", "<i8", ">i4", "u8", "f4", "<f8", ">f8", "c16", "U3", "S2"])
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict | list | tuple):
        pairs = (ours.items(), theirs.items()) if isinstance(ours, dict) else (ours, theirs)
        for left, right in zip(*pairs, strict=True):
            assert_same(left, right)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@quick
@given(st.lists(ARRAYS, max_size=4))
def test_arrays_and_scalars_are_read_as_joblib_reads_them(values):
    views = [(array.T, array[..., None][::2], *array.flat[:1]) for array in values]
    content = dump({"values": values, "views": views, "again": values, "atoms": [None, "é", 2**70]})
    assert_same(parse(content, "m")[1], joblib.load(io.BytesIO(content))["payload"])


def test_so_are_the_files_of_every_release():
    paths = list(Path(__file__).parents[2].glob("stores/*/*/*.joblib"))
    assert len(paths) >= 20
    for path in paths:
        assert_same(parse(path.read_bytes(), "m")[1], joblib.load(path)["payload"])


class Call:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


def test_a_file_that_names_anything_else_is_refused_unrun(tmp_path):
    making = Call(os.mkdir, str(tmp_path / "ran"))
    objects = np.array([making], dtype=object)
    for value in (making, objects, Call(np.ndarray, (1,), "O"), np.zeros(1, "i4,i4"), Path()):
        joblib.dump({"format": 1, "payload": {"value": value}}, file := io.BytesIO())
        for content in (file.getvalue(), pickle.dumps({"format": 1, "payload": value}, 0)):
            with pytest.raises(ConflictError, match="more than builtins and arrays"):
                parse(content, "m@1")
    assert not list(tmp_path.iterdir())


def test_damage_is_refused_or_read_and_never_crashes():
    intact, rng, refusals = (
        dump({"a": np.eye(3), "b": [np.float64(1), "text"]}),
        random.Random(0),
        0,
    )
    for _ in range(2000):
        content = bytearray(intact)
        content[rng.randrange(len(content))] = rng.randrange(256)
        refusals += 1
        with suppress(ConflictError):
            parse(bytes(content), "m")
            refusals -= 1
    assert refusals > 500
