"""Small pieces of HTML. Every argument is text, and is escaped, unless it is already ``Html``."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is safe to put in the page as it is."""


def joined(parts: Iterable[object]) -> Html:
    """Text and markup, one after another."""
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. In the name of an attribute ``_`` stands for ``-``, and a last one is dropped."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    return Html(f"<{name}{written}>{joined(children)}</{name}>")


def paragraphs(sentences: Iterable[str]) -> Html:
    """A paragraph for each."""
    return joined(tag("p", sentence) for sentence in sentences)


def table(label: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """A table that scrolls by itself when it is long."""
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scrolls", tabindex=0, role="group", aria_label=label)
