"""CSV, one row for each case of each run."""

import csv
import io
from collections.abc import Iterable, Sequence

from ..terminal import printable
from .model import RATES, Run, rates

_COLUMNS = (
    "commit",
    "date",
    "machine",
    "environment",
    "case",
    "version",
    "status",
    "reason",
    "value",
    "unit",
)
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")  # East Asian spreadsheets take the full-width signs too


def encode(runs: Sequence[Run]) -> bytes:
    peers = sorted({peer for run in runs for case in run.cases for peer in case.peers})
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons could start a cell in the middle of it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)

    def write(cells: Iterable[object]) -> None:
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)

    write([*_COLUMNS, *RATES, *(f"{peer}_{figure}" for peer in peers for figure in ("value", "ratio"))])
    for run in runs:
        for case in run.cases:
            cells: list[object] = [run.commit, run.date.isoformat(), run.machine, run.environment]
            cells += [case.name, case.version, case.status, case.reason or "", case.value, case.unit]
            cells += map(rates(case, case.value).get, RATES)
            for peer in map(case.peers.get, peers):
                cells += [peer.value, peer.ratio] if peer else [None, None]
            write(cells)
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from evaluating the cell."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_SIGNS) else cell
