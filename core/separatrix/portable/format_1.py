"""Convert a model of format 1. Nothing else knows of that format; its evidence needs no change."""

from separatrix.data.reader import Reader, State


def from_format_1(old: Reader) -> Reader:
    options, solution = old.child("options").document, old.child("solution").document
    head = {
        "kind": "lda",
        "target": options.get("shrinkage_target"),
        "moments": old.document.get("resampled_moments"),
        **{k: options.get(k) for k in ("pooling", "shrinkage", "divisor", "components", "solver")},
        **{k: solution.get(k) for k in ("iterations", "residual", "coefficients")},
    }
    changes = {
        "format": 2,
        "labels": {"type": "object", "values": old.document.get("classes")},
        "steps": [_step(step) for step in old.children("steps")],
        "head": head,
        "extent": _extent_of_landmarks(old),
    }
    return Reader({**old.document, **changes}, trusted=old.trusted)


def _step(old: Reader) -> State:
    variant = old.document.get("kind")
    return {**old.document, "kind": old.text("step"), "function": variant, "kernel": variant}


def _extent_of_landmarks(old: Reader) -> State | None:
    """A kernel's moments say nothing of the features' ranges, but its landmarks do."""
    *before, last = old.children("steps") or [Reader({})]
    if last.document.get("step") != "kernel" or any(
        step.document.get("kind") != "standardize" for step in before
    ):
        return None
    rows = last.array("landmarks", None, width := len(old.names("features")))
    for step in before:
        rows = rows * step.array("scale", width) + step.array("centre", width)
    return {"least": rows.min(axis=0), "greatest": rows.max(axis=0), "indicators": []}
