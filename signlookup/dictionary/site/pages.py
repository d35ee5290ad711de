"""This module writes a site's HTML pages and its table of clips.

It is given only what may be published: no record that it gets holds a path of the corpus.
"""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files

from signlookup.core.spans import Span
from signlookup.core.tables import headings
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import unaccented
from signlookup.formats.tables import write_csv

TABLE, OWN_STYLE = "clips.csv", "custom.css"
_STATIC = "site.css", "site.js"
_COLUMNS = "signbank_id", "gloss", "kind", "clip", "page", "sign_start", "sign_end", "text"
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_POLICY = "default-src 'none'; " + "; ".join(
    f"{kind}-src 'self' file:" for kind in ("script", "style", "media", "img", "font")
)
"""This Content Security Policy makes a browser refuse other hosts and inline scripts."""


@dataclass(frozen=True)
class SiteClip:
    """A site clip is a `file` of so many `seconds`. `sign` is its sign's span in it."""

    file: str
    seconds: float
    sign: Span | None = None
    text: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SiteEntry:
    """A site entry is what one page shows.

    Its `senses` are as written, by language, which may be empty. `keywords` has each by itself.
    """

    gloss: str
    signbank_id: str | None
    senses: Mapping[str, Sequence[str]]
    keywords: Sequence[str]
    fields: Mapping[str, str]
    clips: Sequence[SiteClip]
    tokens: Sequence[SiteClip]

    @property
    def page(self) -> str:
        return f"entries/{slug(self.gloss)}.html"


def slug(gloss: str) -> str:
    """Make a file name that is this gloss's alone, and that every system and address can hold.

    >>> [slug(gloss) for gloss in ("HOUSE-A", "TU", "TÚ", "CON")]
    ['house-a', 'tu', 'tu_022f7e9f', 'con_1143da2b']
    """
    key = normalize_name(gloss)
    plain = re.sub("[^a-z0-9]+", "-", unaccented(key))[:40].strip("-")
    if plain == key and not _WINDOWS_DEVICE.fullmatch(plain):
        return plain
    return f"{plain or 'sign'}_{hashlib.sha256(key.encode()).hexdigest()[:8]}"


def site_files(
    title: str, entries: Sequence[SiteEntry], fields: Sequence[str], *, own_style: bool
) -> dict[str, bytes]:
    """Make each file of a site but its clips. With `own_style`, the pages load the user's too."""
    entries = sorted(entries, key=lambda entry: (_folded(entry.gloss), entry.gloss))
    styles = ["site.css", OWN_STYLE] if own_style else ["site.css"]
    texts = {TABLE: _table(entries, fields)}
    for number, entry in enumerate(entries):
        around = entries[max(number - 1, 0) : number], entries[number + 1 : number + 2]
        body = _entry_body(title, entry, *around)
        texts[entry.page] = _page(f"{entry.gloss} · {title}", body, "../", styles)
    texts["index.html"] = _page(title, _list_body(title, entries), "", styles)
    static = {name: (files(__package__) / "static" / name).read_bytes() for name in _STATIC}
    return static | {name: text.encode(errors="replace") for name, text in texts.items()}


def _table(entries: Sequence[SiteEntry], fields: Sequence[str]) -> str:
    rows = [
        [
            *(entry.signbank_id, entry.gloss, kind, clip.file, entry.page),
            *(clip.sign or (None, None)),
            clip.text,
            *(clip.fields.get(name) or entry.fields.get(name) for name in fields),
        ]
        for entry in entries
        for kind, clips in (("entry", entry.clips), ("token", entry.tokens))
        for clip in clips
    ]
    write_csv(text := io.StringIO(), [*_COLUMNS, *headings(fields, _COLUMNS).values()], rows)
    return text.getvalue()


def _folded(text: str) -> str:
    return unaccented(normalize_name(text))


def _element(name: str, text: str, kind: str = "") -> str:
    """Put a user's text in an element, as text, in its own direction and an unknown language."""
    attribute = f' class="{kind}"' if kind else ""
    return f'<{name}{attribute} dir="auto" lang="">{escape(text)}</{name}>'


def _page(title: str, body: str, root: str, styles: Sequence[str]) -> str:
    links = "\n".join(f'<link rel="stylesheet" href="{root}{name}">' for name in styles)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
{links}
<script defer src="{root}site.js"></script>
</head>
<body>
{body}
</body>
</html>
"""


def _several(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _list_body(title: str, entries: Sequence[SiteEntry]) -> str:
    rows = []
    for entry in entries:
        senses = list(dict.fromkeys(sense for some in entry.senses.values() for sense in some))
        named = entry.gloss, entry.signbank_id, *entry.keywords, *senses, *entry.fields.values()
        terms = escape("\n".join(dict.fromkeys(filter(None, named))))
        examples = _several(len(entry.tokens), "example", "examples") if entry.tokens else ""
        cells = _element("b", entry.gloss) + " " + _element("span", "; ".join(senses), "senses")
        link = f'<a href="{entry.page}">{cells} <small>{examples}</small></a>'
        rows.append(f'<li data-terms="{terms}">{link}</li>')
    listed = "\n".join(rows)
    return f"""<main class="list">
{_element("h1", title)}
<form role="search" hidden>
<input type="search" name="q" dir="auto" autocomplete="off" aria-label="Search"
 placeholder="Search for a gloss or a meaning">
</form>
<p id="count" role="status">{_several(len(entries), "entry", "entries")}</p>
<ul id="entries">
{listed}
</ul>
</main>"""


def _entry_body(
    title: str, entry: SiteEntry, before: Sequence[SiteEntry], after: Sequence[SiteEntry]
) -> str:
    senses = ""
    for language, some in entry.senses.items():
        label = _element("small", language) if len(entry.senses) > 1 else ""
        senses += f'<p class="senses">{label}{_element("span", "; ".join(some))}</p>'
    about = _fields({"Signbank id": entry.signbank_id or "", **entry.fields})
    clips = "\n".join(_figure(clip, entry.gloss) for clip in entry.clips)
    tokens = "\n".join(
        _figure(clip, f"Example {number} of {entry.gloss}")
        for number, clip in enumerate(entry.tokens, 1)
    )
    examples = f'<h2>Examples from the corpus</h2>\n<div class="examples">\n{tokens}\n</div>'
    neighbours = "".join(
        f'<a rel="{way}" href="../{other.page}">{_element("span", other.gloss)}</a>'
        for way, others in (("prev", before), ("next", after))
        for other in others
    )
    return f"""<header>
<a href="../index.html">{_element("span", title)}</a>
<form role="search" action="../index.html" hidden>
<input type="search" name="q" dir="auto" autocomplete="off" aria-label="Search"
 placeholder="Search">
</form>
</header>
<main>
<div class="entry">
<div class="about">{_element("h1", entry.gloss)}{senses}{about}</div>
<div class="clips">{clips}</div>
</div>
{examples if tokens else ""}
<nav aria-label="Other entries">{neighbours}</nav>
</main>"""


def _fields(fields: Mapping[str, str]) -> str:
    pairs = [
        _element("dt", name) + _element("dd", value) for name, value in fields.items() if value
    ]
    return f"<dl>{''.join(pairs)}</dl>" if pairs else ""


def _figure(clip: SiteClip, label: str) -> str:
    times = ""
    if clip.sign:
        times = f' data-start="{clip.sign[0]}" data-end="{clip.sign[1]}"'
    caption = (_element("p", clip.text) if clip.text else "") + _fields(clip.fields)
    return (
        f'<figure data-seconds="{clip.seconds}"{times}>'
        f'<video src="../{clip.file}" aria-label="{escape(label)}" controls muted playsinline '
        'preload="metadata"></video>'
        + (f"<figcaption>{caption}</figcaption>" if caption else "")
        + "</figure>"
    )
