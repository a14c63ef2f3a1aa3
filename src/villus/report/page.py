"""Self-contained HTML pages: one look, pictures inlined, and users' text escaped."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from villus import __version__
from villus.imaging import Pixels, encode_jpeg
from villus.vocabulary import DISCLAIMER

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill `<package>/templates/<template>`, which extends `page.html`."""
    return _environment(package).get_template(template).render(values)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture(pixels: Pixels) -> str:
    return data_uri(encode_jpeg(pixels), "jpeg")


def figure(plot: "Figure") -> str:
    buffer = io.BytesIO()
    plot.savefig(buffer, format="png", dpi=130, bbox_inches="tight")
    return data_uri(buffer.getvalue(), "png")


def words(name: str) -> str:
    """A class or task name as a reader would write it."""
    return {"erosion_ulcer": "erosion or ulcer"}.get(name, name.replace("_", " "))


def _css_string(text: str) -> str:
    """Text for a CSS string, with all but letters and digits escaped."""
    return "".join(one if one.isalnum() else f"\\{ord(one):06x}" for one in text)


@cache
def _environment(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("villus.report")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals |= {"disclaimer": DISCLAIMER, "version": __version__}
    environment.filters |= {"words": words, "count": "{:,}".format, "css_string": _css_string}
    return environment
