"""Fill a template, so that whatever a user typed stays text."""

import inspect
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from separatrix_service.report import formats

VISIBLE = {code: 0x2400 + code for code in range(32) if code != 10} | {127: 0x2421}
"""HTML cannot hold control characters, so each is shown as its Unicode picture."""
VISIBLE |= dict.fromkeys([*range(0x80, 0xA0), *range(0xD800, 0xE000)], 0xFFFD)


def prose(text: str) -> Markup:
    """A sentence whose names, which `formats.named` marked, are set apart."""
    marked = escape(text.translate(VISIBLE)).replace(formats.OPENS, Markup('<bdi class="name">'))
    return marked.replace(formats.CLOSES, Markup("</bdi>"))


def message(text: str) -> Markup:
    """A warning or an error, whose options stand between backticks."""
    return Markup(re.sub(r"`([\w=.-]+)`", r"<code>\1</code>", escape(text.translate(VISIBLE))))


TEMPLATES = Environment(
    loader=PackageLoader("separatrix_service.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value.translate(VISIBLE) if type(value) is str else value,
)
TEMPLATES.filters.update(
    inspect.getmembers(formats, inspect.isfunction), prose=prose, message=message
)


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)
