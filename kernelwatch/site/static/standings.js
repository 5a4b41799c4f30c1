// The columns for the figures that standings.py gives a case.
"use strict";

const runMark = ({ run, source }) => element("sup", { class: "run", title: source }, run);

const shareCell = (share) => [
  element("span", { class: "figure" }, share.text),
  runMark(share),
  element("span", { class: "meter" }, element("span", { style: `width: ${Math.min(100, 100 * share.key).toFixed(1)}%` })),
];

const peerCell = (peer) => [
  element("b", { class: `figure ${peer.key >= 1 ? "good" : "bad"}` }, peer.text),
  runMark(peer),
  element("span", { class: "muted small who" }, ` ${peer.name}`, peer.interval && element("span", { class: "interval" }, ` ${peer.interval}`)),
];

/** Those of `ids` that any of `rows` has. */
function figureColumns(rows, valueHeading, ids = ["value", "rate", "share", "peer"]) {
  const titles = { value: valueHeading, rate: "Rate", share: "Of limit", peer: "Best peer" };
  const cells = { share: shareCell, peer: peerCell };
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
