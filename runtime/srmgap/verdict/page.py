"""The parts of a self-contained web page. Users' text goes in through `text` alone."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import cv2

from srmgap.frames.arrays import Pixels
from srmgap.system.text import printable

THUMBNAIL = 560  # pixels along the longer side
_STYLE = """body{font:15px/1.45 system-ui,sans-serif;max-width:1180px;margin:2em auto;padding:0 1em}
td,th{padding:.2em .7em;text-align:left}
table{border-collapse:collapse;display:block;overflow-x:auto;font-size:14px}
tr:nth-child(even){background:#f2f2f2}article{border-top:1px solid #ccc;padding:.6em 0 1em}
h3{margin:.3em 0;overflow-wrap:anywhere}article p{margin:.2em 0}li,p{overflow-wrap:anywhere}
article img{max-width:calc(50% - 6px);margin:.4em 6px 0 0;vertical-align:top}
.listing{display:table;width:100%}.listing td{vertical-align:top;overflow-wrap:break-word}
.listing td:first-child{overflow-wrap:anywhere;min-width:9em}
code{font-size:11px;overflow-wrap:anywhere;display:inline-block;min-width:16ch}
dl{display:grid;grid-template-columns:max-content 1fr;gap:.1em 1em}
dt{font-weight:600}dd{margin:0;overflow-wrap:anywhere}@media print{article{break-inside:avoid}}"""


class Link(NamedTuple):
    """To a place on the same page."""

    words: str
    anchor: str


class Code(NamedTuple):
    words: str


Cell = str | Link | Code


def document(title: str, body: Iterable[str]) -> bytes:
    """The page may load nothing and run nothing, whatever is in it."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{text(title)}</title><style>{_STYLE}</style><h1>{text(title)}</h1>\n"
        + "\n".join(body)
    ).encode()


def text(words: object) -> str:
    return escape(printable(str(words)))


def paragraph(words: str) -> str:
    return f"<p>{text(words)}</p>"


def section(heading: str, *parts: str) -> str:
    return (
        f'<h2 id="{text(_anchor(heading))}">{text(heading)}</h2>'
        f"{''.join(parts) or paragraph('None.')}"
    )


def contents(counts: Sequence[tuple[str, int]]) -> str:
    """Links to the sections with these headings."""
    items = (f"<li>{_cell(Link(name, _anchor(name)))} ({count:,})</li>" for name, count in counts)
    return f"<nav><ul>{''.join(items)}</ul></nav>"


def facts(values: dict[str, str]) -> str:
    pairs = (f"<dt>{text(name)}</dt><dd>{text(value)}</dd>" for name, value in values.items())
    return f"<dl>{''.join(pairs)}</dl>"


def bullets(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{text(line)}</li>' for line in lines)}</ul>" if lines else ""


def table(heads: Sequence[str], rows: Sequence[Sequence[Cell]], kind: str = "figures") -> str:
    lines = [("th", heads), *(("td", row) for row in rows)]
    cells = ("".join(f"<{tag}>{_cell(cell)}</{tag}>" for cell in row) for tag, row in lines)
    return f'<table class="{kind}">{"".join(f"<tr>{row}</tr>" for row in cells)}</table>'


def listing(heads: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """A table of text that wraps, without the columns that are empty."""
    used = [n for n in range(len(heads)) if any(row[n] not in ("", Code("")) for row in rows)]
    return table([heads[n] for n in used], [[row[n] for n in used] for row in rows], "listing")


def card(heading: str, lines: Sequence[str], pictures: Sequence[Pixels], anchor: str = "") -> str:
    shown = (image(cv2.imencode(".jpg", thumbnail(one))[1].tobytes(), "jpeg") for one in pictures)
    said = "".join(map(paragraph, lines))
    named = f' id="{text(anchor)}"' if anchor else ""
    return f"<article{named}><h3>{text(heading)}</h3>{said}{''.join(shown)}</article>"


def image(content: bytes, kind: str) -> str:
    return f'<img alt="" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _anchor(heading: str) -> str:
    return heading.partition(",")[0].lower().replace(" ", "-")


def _cell(cell: Cell) -> str:
    if isinstance(cell, Link):
        return f'<a href="#{text(cell.anchor)}">{text(cell.words)}</a>'
    return f"<code>{text(cell.words)}</code>" if isinstance(cell, Code) else text(cell)


def thumbnail(pixels: Pixels) -> Pixels:
    longest = max(*pixels.shape, THUMBNAIL)
    size = [max(1, side * THUMBNAIL // longest) for side in pixels.shape[1::-1]]
    step = min(longest // THUMBNAIL, *pixels.shape[:2])
    if step > 1:  # averaging whole blocks first is several times as quick
        height, width = (side // step for side in pixels.shape[:2])
        whole = pixels[: height * step, : width * step]
        pixels = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)  # type: ignore[return-value]
