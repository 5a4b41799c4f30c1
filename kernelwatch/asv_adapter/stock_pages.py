"""Keeps asv's own pages beside ours, with users' text shown as text.

Their scripts paste names, tags, units, source code and machine details into markup. The published copies
are mended; the data files stay as they are, for whoever else reads them.
"""

from pathlib import Path

_ESCAPE = """'use strict';

function escape_html(text) {
    return String(text).replace(/[&<>"']/g, function(c) { return '&#' + c.charCodeAt(0) + ';'; });
}
"""

# For each script: the text before, an expression that ends up as markup, and the text after.
_UNESCAPED = {
    "asv_ui.js": [('"panel-heading">\' + ', "heading", " +")],
    "graphdisplay.js": [
        ("/> ' + ", "parts[j]", " +"),
        ("<a href=\"#' + ", "bm_name", " +"),
        ("'\">' + ", "name", " + '</li>'"),
        ("title: ", "bm.code", ","),
        ("", "$.asv.pretty_unit(y, unit)", ' + " @ "'),
        ("details.push(", "key + ': ' + val", ")"),
        ("smaller;'>\" + ", "tag", " +"),
    ],
    "jquery.flot.axislabels.js": [("+ ", "opts.axisLabel", " + '</div>'")],
    "summarygrid.js": [
        ("href=\"#' + ", "bm.name", " +"),
        ("summarygrid-' + ", "bm.name", " +"),
        ("' + ", "display_name", " + '</div>'"),
        ("title: ", "bm.name", ","),
        ("title: ", "bm.code", ","),
        ("'<h1>' + ", "group", " +"),
    ],
    "summarylist.js": [("details.push(", "key + ': ' + val", ")")],
}


def keep_stock_pages(folder: Path) -> None:
    """Move asv's front page to asv.html, and mend its scripts."""
    (folder / "index.html").rename(folder / "asv.html")
    _replace(folder / "asv.js", "'use strict';\n", _ESCAPE)
    for name, places in _UNESCAPED.items():
        for before, expression, after in places:
            _replace(folder / name, before + expression + after, f"{before}escape_html({expression}){after}")


def _replace(path: Path, old: str, new: str) -> None:
    text = path.read_text(encoding="utf-8")
    if old not in text:
        raise RuntimeError(
            f"asv's {path.name} does not hold {old!r}: kernelwatch needs the asv release that it pins"
        )
    path.write_text(text.replace(old, new), encoding="utf-8")
