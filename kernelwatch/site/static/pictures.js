// Draws the figures that pictures.py describes.
"use strict";

const LIMIT_DASHES = ["dot", "dash", "dashdot", "longdash"];
const DASH_REACH = 1.08;

/** Give each series a colour. A peer keeps its colour from one figure to the next. */
function colorSeries(figure) {
  let [ours, limits] = [0, 0];
  for (const series of figure.series) {
    if (series.role === "ours") series.color = seriesColor(ours++);
    if (series.role === "limit") Object.assign(series, { color: themeColor("text"), dash: LIMIT_DASHES[limits++ % 4] });
    if (series.role === "peer") Object.assign(series, { color: peerColor(series.peer), dash: series.repeat ? "dot" : "dash" });
  }
}

function seriesTrace(figure, series, divisor) {
  const { points, color, role, dash } = series;
  const place = (point) => (figure.style === "roofline" ? point.x : figure.categories.indexOf(point.x));
  const trace = {
    meta: role,
    name: plainText(series.name),
    x: points.map(place),
    y: points.map((point) => point.y / divisor),
    customdata: points.map((point) => point.link ?? ""),
    hovertext: points.map((point) => hoverText(point.title ?? series.name, figure.xTitle && `${figure.xTitle} ${point.x}`, point.text, ...point.notes)),
    hoverinfo: "text",
    line: { color, dash, width: role === "ours" ? 2.2 : 1.5 },
    marker: { color, size: role === "ours" ? 7 : 5 },
  };
  if (role === "limit" && figure.style === "bars") {
    // A stroke as wide as each group of bars.
    const stroke = (values, ends) => values.flatMap((value) => [...ends(value), null]);
    const twice = (value) => [value, value];
    return { ...trace, mode: "lines", x: stroke(trace.x, (x) => [x - 0.44, x + 0.44]), y: stroke(trace.y, twice), hovertext: stroke(trace.hovertext, twice), customdata: [] };
  }
  if (role === "limit") return { ...trace, mode: "lines" };
  if (figure.style === "bars") return { ...trace, type: "bar", marker: { color, cornerradius: 2, opacity: series.repeat ? 0.55 : 1 } };
  return figure.style === "roofline" ? { ...trace, mode: "markers", marker: { color, size: 9, opacity: 0.75 } } : { ...trace, mode: "lines+markers" };
}

/** A line from each point to its own limit, and a dash there. One path draws far quicker than a marker each. */
function ceilingTraces(series, divisor) {
  const bounded = series.points.filter((point) => point.ceiling);
  return bounded.length ? [{
    meta: "ceiling", name: plainText(series.name), mode: "lines", hoverinfo: "skip", opacity: 0.6, line: { color: series.color, width: 1.3, simplify: false },
    x: bounded.flatMap(({ x }) => [x, x, x / DASH_REACH, x * DASH_REACH, null]),
    y: bounded.flatMap(({ y, ceiling }) => [y / divisor, ...Array(3).fill(ceiling / divisor), null]),
  }] : [];
}

function figureAxes(figure, traces, unitName) {
  const all = (coordinate) => traces.flatMap((trace) => trace[coordinate]);
  if (figure.style === "roofline") return { xaxis: valueAxis("FLOP per byte", all("x"), true), yaxis: valueAxis(unitName, all("y"), true) };
  const ticks = { tickvals: [...figure.categories.keys()], ticktext: figure.categories.map(plainText) };
  return {
    xaxis: axis(figure.xTitle, { ...ticks, autotickangles: [0, -40, -90], ticklabeloverflow: "allow", showgrid: false, showline: true, range: [-0.5, figure.categories.length - 0.5] }),
    yaxis: valueAxis(unitName + (figure.perItem ? " per item" : ""), all("y"), figure.log),
  };
}

function figureTable(figure, name) {
  const listed = figure.series.filter(({ role }) => figure.style !== "roofline" || role === "ours");
  const rows = listed.flatMap((series) => series.points.map((point) => ({ ...point, title: point.title ?? `${series.name}, ${point.x}` })));
  return sortableTable(name, [
    { id: "series", title: "Series", key: (row) => row.title, cell: (row) => (row.link ? element("a", { href: row.link }, row.title) : row.title) },
    { id: "value", title: "Value", key: (row) => row.y, cell: (row) => row.text },
    { id: "notes", title: "Notes", style: "muted", key: (row) => row.notes.join(), cell: (row) => row.notes.join(", ") },
  ], rows, { style: "brief" });
}

async function drawFigure(figure, container) {
  const values = figure.series.flatMap((series) => series.points.map((point) => point.y)).sort((a, b) => a - b);
  const [divisor, unitName] = unitStep(values.at(figure.log ? values.length / 2 : -1), figure.unit);
  const traces = figure.series.map((series) => seriesTrace(figure, series, divisor));
  traces.push(...figure.series.flatMap((series) => ceilingTraces(series, divisor)));
  const chart = container.querySelector(".chart");
  await drawChart(chart, traces, { ...figureAxes(figure, traces, unitName), bargap: 0.22, bargroupgap: 0.06, dragmode: false });
  chart.removeAllListeners("plotly_click");
  if (!NARROW.matches) chart.on("plotly_click", ({ points: [point] }) => point.customdata && location.assign(point.customdata));

  const solid = { bars: "block", roofline: "point" }[figure.style];
  refill(container.querySelector(".legend"), figure.series.map((series, position) => {
    const shape = series.role === "limit" || !solid ? series.dash : solid;
    return legendItem(series.name, series.color + (traces[position].type === "bar" && series.repeat ? "8c" : ""), shape);
  }));
  refill(container.querySelector(".rows"), [figureTable(figure, container.id)]);
}

async function drawFigures() {
  for (const [position, figure] of siteData.pictures.entries()) {
    colorSeries(figure);
    if (figure.series.length) await drawFigure(figure, byId(`figure-${position}`));
  }
  document.body.dataset.drawn = location.hash;
}

drawFigures();
onAppearanceChange(drawFigures);
