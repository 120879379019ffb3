"""The Jinja environment of every page and drawing. Whatever a template is given stays text."""

from functools import cache
from typing import TYPE_CHECKING

from kcgraph import __version__
from kcgraph.wording import counted, percent, printable

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **context: object) -> str:
    """Fill in a file of ``templates/``. A page extends ``base.html``."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("kcgraph.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["version"] = __version__
    environment.filters |= {
        "counted": counted,
        "percent": percent,
        "printable": printable,
        "thousands": "{:,}".format,
    }
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment
