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
    }
    return Reader({**old.document, **changes}, trusted=old.trusted)


def _step(old: Reader) -> State:
    variant = old.document.get("kind")
    return {**old.document, "kind": old.text("step"), "function": variant, "kernel": variant}
