"""Fills the templates. Users' text reaches a page only through them, where all of it is escaped."""

import base64
import functools
import math
from pathlib import Path
from typing import Any

import jinja2

from gt_jax import __version__
from gt_jax.files import write_text


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, render(template, version=__version__, **values))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def svg_address(svg: str) -> str:
    """For an `<img>`, inside which a browser runs no script and fetches nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def number(value: float | None, form: str = "#.3g") -> str:
    """To a few digits, but a large number in full."""
    if value is None or math.isnan(value):
        return "undefined"
    if 100 <= abs(value) < 1e9:
        form = "+,.0f" if "+" in form else ",.0f"
    return format(value, form)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gt_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "count": "{:,}".format}
    return environment
