"""The page at `/`: plain ES modules that call the public routes, with nothing to build."""

from pathlib import Path

_STATIC = Path(__file__).with_name("static")

FILES = frozendict(
    {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
    | {"common.css": _STATIC.parents[1] / "report" / "templates" / "common.css"}
)
"""All that may be served, by its address under `/workbench/`."""

MEDIA_TYPES = frozendict(
    {
        ".css": "text/css",
        ".csv": "text/csv",
        ".html": "text/html",
        ".js": "text/javascript",
        ".svg": "image/svg+xml",
    }
)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
"""The last two make the browser refuse to turn any string into markup."""
