"""The results of a command as one HTML page that needs no other file."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass

lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from twomeans.display import Table


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Image:
    """The content of a PNG or SVG file. ``caption`` is its alternative text too."""

    content: bytes
    caption: str

    @property
    def data_url(self) -> str:
        media_type = "png" if self.content.startswith(b"\x89PNG") else "svg+xml"
        return f"data:image/{media_type};base64,{base64.b64encode(self.content).decode()}"


# A string is a paragraph of text, never markup.
type Block = str | Heading | Table | Image


def render_page(title: str, blocks: Iterable[Block]) -> str:
    environment = Environment(
        loader=PackageLoader("twomeans"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    typed_blocks = [(type(block).__name__, block) for block in blocks]
    return environment.get_template("page.html.jinja").render(title=title, blocks=typed_blocks)
