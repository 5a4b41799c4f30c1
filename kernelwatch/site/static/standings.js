// The columns for the figures that standings.py gives a case.
"use strict";

const runMark = ({ run, source }) => element("sup", { class: "run", title: source }, run);

const detail = (figure) => element("span", { class: "muted small detail" },
  figure.details.map((text, at) => [" ", element("span", {}, text + (at < figure.details.length - 1 ? "," : ""))]));

const valueCell = (value) => [value.text, value.run && runMark(value)];

const shareCell = (share) => [
  element("span", { class: "meter" }, element("span", { style: `width: ${Math.min(100, 100 * share.key).toFixed(1)}%` })),
  share.text, runMark(share), detail(share),
];

const peerCell = (peer) => [element(peer.tone ? "b" : "span", { class: peer.tone }, peer.text), runMark(peer), detail(peer)];

/** Those of `ids` that any of `rows` has. */
function figureColumns(rows, valueHeading, ids = ["value", "rate", "share", "peer"]) {
  const titles = { value: valueHeading, rate: "Rate", share: "Share of the limit", peer: "Beside the best peer" };
  const cells = { value: valueCell, share: shareCell, peer: peerCell };
  return ids.filter((id) => rows.some((row) => row[id])).map((id) => ({
    id,
    title: titles[id],
    style: id,
    key: (row) => row[id]?.key,
    cell: (row) => row[id] && (cells[id]?.(row[id]) ?? row[id].text),
  }));
}

const remarks = (row) => [
  row.badge && [" ", badge(row.badge === "did no work" ? "failed" : row.badge, row.badge)],
  row.note && element("span", { class: "reason" }, ` ${row.note.replace(`${row.badge}: `, "")}`),
];
