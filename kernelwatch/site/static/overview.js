// The overview's tables, and their filter.
"use strict";

const families = siteData.overview;
// A page opens with about this many rows, shared among the families.
const FIRST_ROWS = 600;

function trendCell({ spark }) {
  const holder = element("span");
  holder.innerHTML = spark?.image ?? ""; // sparkline.py has escaped its text
  return spark && holder;
}

function familyTable(family, rows) {
  const columns = [
    {
      id: "case",
      title: "Case",
      key: (row) => row.title,
      cell: (row, isSorted) => [element("a", { href: row.link }, isSorted ? row.title : row.label), remarks(row)],
    },
    ...figureColumns(family.rows, family.valueHeading),
    { id: "trend", title: "Recent commits", style: "trend", key: (row) => row.spark?.key, cell: trendCell },
  ];
  const heading = (row, previous) => {
    const group = row.group !== previous?.group && family.groups[row.group];
    return group && [element("a", { href: group.link }, group.title), element("span", { class: "muted small" }, group.caption)];
  };
  return sortableTable(family.name, columns, rows, { heading, style: "cases", limit: Math.max(3, Math.floor(FIRST_ROWS / families.length)) });
}

function drawFamilies() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  document.querySelectorAll(".family").forEach((section, position) => {
    const family = families[position];
    const rows = family.rows.filter((row) => matches(`${row.name} ${row.title}`));
    section.hidden = !rows.length && !matches(family.name);
    refill(section.querySelector(".rows"), [rows.length > 0 && familyTable(family, rows)]);
  });
  byId("no-match").hidden = Boolean(document.querySelector(".family:not([hidden])"));
}

function drawRanking() {
  const all = families.flatMap((family) => family.rows.filter((row) => row.peer || row.share).map((row) => ({ ...row, family: family.name })));
  const rows = sortedRows(sortedRows(all, (row) => row.share?.key), (row) => row.peer?.key);
  const name = {
    id: "case",
    title: "Case",
    key: (row) => row.name,
    cell: (row) => element("a", { href: row.link }, element("span", { class: "muted" }, `${row.family} `), row.title),
  };
  byId("ranking").hidden = !rows.length;
  refill(byId("ranked"), [rows.length > 0 && sortableTable("ranking", [name, ...figureColumns(rows, "", ["peer", "share"])], rows, { limit: 5, style: "ranking" })]);
}

function drawOverview() {
  const view = currentView();
  byId("filter").value = view.get("filter") ?? "";
  drawRanking();
  drawFamilies();
  const section = document.querySelectorAll(".family")[families.findIndex(({ name }) => name === view.get("family"))];
  section?.scrollIntoView();
  section?.querySelector("h3").focus({ preventScroll: true });
}

byId("filter").oninput = ({ target }) => {
  noteView({ filter: target.value || [], family: [] });
  drawFamilies();
};
for (const tile of document.querySelectorAll(".tile")) {
  tile.onclick = (event) => {
    event.preventDefault(); // the link itself would drop the tables' order
    noteView({ family: tile.dataset.family, filter: [] });
    drawOverview();
  };
}
addEventListener("hashchange", drawOverview);
drawOverview();
