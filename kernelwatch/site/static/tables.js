// Tables that sort by any column, and show a long list a part at a time. Both are kept in the URL.
"use strict";

const MORE_ROWS = 500;
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

/** Rows with nothing in the column come last, whichever way it is sorted. */
function sortedRows(rows, key, isDescending) {
  const keyed = rows.map((row) => [key(row), row]);
  const isBlank = ([value]) => value === undefined || value === "" || Number.isNaN(value);
  const order = ([a], [b]) => (isDescending ? -1 : 1) * (typeof a === "string" ? TEXT_ORDER.compare(a, b) : a - b);
  return [...keyed.filter((each) => !isBlank(each)).sort(order), ...keyed.filter(isBlank)].map(([, row]) => row);
}

/**
 * Each column is {id, title, key(row), cell(row, isSorted), style}; the first holds the row's name.
 * `heading(row, previous)` may give a line to go above a row, while the table is in its own order.
 */
function sortableTable(name, columns, rows, { limit = 200, heading = () => null, style } = {}) {
  const [sortKey, rowsKey] = [`sort-${name}`, `rows-${name}`];
  const holder = element("div", { class: "card clipped" });

  function draw() {
    const view = currentView();
    const order = view.get(sortKey) ?? "";
    const isDescending = order.startsWith("-");
    const sorted = columns.find(({ id }) => id === order.replace(/^-/, ""));
    const shown = (sorted ? sortedRows(rows, sorted.key, isDescending) : rows).slice(0, Math.max(limit, Number(view.get(rowsKey)) || 0));
    const change = (changes) => () => {
      noteView(changes);
      draw();
    };
    const header = (column) => element("th", {
      scope: "col",
      class: column.style,
      "aria-sort": column !== sorted ? "none" : isDescending ? "descending" : "ascending",
    }, element("button", {
      type: "button",
      "data-key": `${sortKey}/${column.id}`,
      onclick: change({ [sortKey]: column !== sorted ? column.id : isDescending ? [] : `-${column.id}` }),
    }, column.title));
    const body = element("tbody");
    shown.forEach((row, at) => {
      const above = !sorted && heading(row, shown[at - 1]);
      if (above) body.append(element("tr", { class: "group" }, element("th", { scope: "colgroup", colspan: columns.length }, above)));
      body.append(element("tr", { "data-case": row.name }, columns.map((column, position) =>
        element(position ? "td" : "th", position ? { class: column.style, "data-label": column.title } : { scope: "row" }, column.cell(row, Boolean(sorted))))));
    });
    const rest = rows.length - shown.length;
    refill(holder, [
      element("table", { class: style }, element("thead", {}, element("tr", {}, columns.map(header))), body),
      rest > 0 && element("button", { type: "button", class: "rest", "data-key": rowsKey, onclick: change({ [rowsKey]: shown.length + MORE_ROWS }) },
        rest > MORE_ROWS ? `Show ${MORE_ROWS} more of ${counted(rest, "row")}` : `Show ${counted(rest, "more row")}`),
    ]);
  }

  draw();
  return holder;
}
