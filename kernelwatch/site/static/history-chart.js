// The chart of the case page. A line is one case on one machine:
// {label, color, testbed, commits, measured, level, low, high, chains, problems, edited, rate, references}, with values in `unit`.
"use strict";

const MANY_COMMITS = 120;
// Each marker is an element of the page. Past this many, the measured values are drawn as a faint line.
const MOST_MARKERS = 3000;
const [TAG_LETTERS, TAG_LETTER_WIDTH, AXIS_WIDTH] = [16, 8, 110]; // widths in pixels, on the generous side

/** How a line's stored values turn into what is plotted: themselves, or the rate that they imply. */
function converter(line, showRate) {
  return showRate ? (seconds) => line.rate.amount / seconds : (value) => value;
}

/** The positions in `values` that hold a number. */
const present = (values) => [...values.keys()].filter((position) => Number.isFinite(values[position]));

function lineTraces(line, plotted, describe, withMarkers) {
  const at = (positions) => positions.map((position) => line.commits[position].short);
  const crowded = line.commits.length > MANY_COMMITS;
  const fitted = present(line.level);
  const measured = present(line.measured);
  const labels = [];
  const hover = (position) => (labels[position] ??= label(position));
  const label = (position) => {
    const { short, subject, date, tags } = line.commits[position];
    const figure = (name, value) => Number.isFinite(value) && `${name} ${describe(value)}`;
    return hoverText([short, date, ...tags].join(" · "), subject, line.label, line.edited.includes(position) && SUITE_EDITED,
      figure("drift-free", line.level[position]), figure("measured", line.measured[position]));
  };
  const trace = (role, positions, values, style) => ({
    meta: role, name: plainText(line.label), x: at(positions), y: positions.map((position) => plotted(values[position])), ...style,
  });
  const address = new URLSearchParams(line.testbed.view).toString();
  const pointed = (positions) => ({ text: positions.map(hover), hoverinfo: "text", customdata: at(positions).map((head) => `${address}&head=${head}`) });
  const edge = { mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const raw = trace("measured", measured, line.measured, {
    ...pointed(measured),
    mode: !withMarkers ? "lines" : fitted.length || crowded ? "markers" : "lines+markers",
    line: withMarkers ? { color: line.color, width: 1, dash: "dot" } : { color: line.color + (fitted.length ? "50" : ""), width: 1 },
    marker: { color: line.color, size: crowded ? 3 : 7, opacity: fitted.length ? 0.5 : 0.9 },
  });
  // Levels are comparable only where pairs join them, and say nothing of a commit between that has no pair.
  const stretches = [];
  let chain;
  for (const position of line.commits.keys()) {
    if (Number.isFinite(line.level[position])) {
      if (line.chains[position] !== chain) stretches.push([]);
      stretches.at(-1).push(position);
      chain = line.chains[position];
    } else if (Number.isFinite(line.measured[position])) chain = undefined;
  }
  const chains = stretches.flatMap((linked) => [
    trace("low", linked, line.low, edge),
    trace("high", linked, line.high, { ...edge, fill: "tonexty", fillcolor: `${line.color}38` }),
    trace("drift-free", linked, line.level, {
      ...pointed(linked),
      mode: linked.length > 1 ? "lines" : "markers",
      line: { color: line.color, width: 2.2 },
      marker: { symbol: "line-ew", size: 12, line: { color: line.color, width: 2.2 } },
    }),
  ]);
  return [raw, ...chains];
}

function referenceStyle({ role, name }, line) {
  if (role === "peer") return { color: peerColor(name), dash: "dash" };
  return { color: role === "ours" ? line.color : themeColor("text"), dash: role === "ours" ? "dash" : "dot" };
}

/** The view names the first and the last commit, so that it stays the same as the history grows. */
function commitRange(commits, view) {
  const [first, last] = ["from", "to"].map((key) => commits.findIndex(({ hash }) => view.get(key) && hash.startsWith(view.get(key))));
  const [start, end] = [Math.max(first, 0), last < 0 ? commits.length - 1 : last];
  const margin = Math.max(0.4, (end - start) / 100);
  return [start - margin, end + margin];
}

function keepZoomInView(chart, commits, toValue) {
  for (const event of ["plotly_relayout", "plotly_doubleclick"]) chart.removeAllListeners(event);
  chart.on("plotly_doubleclick", () => changeView({ from: [], to: [], low: [], high: [] }));
  chart.on("plotly_relayout", (changed) => {
    const [hasX, hasY] = ["xaxis", "yaxis"].map((name) => Object.keys(changed).some((key) => key.startsWith(`${name}.range`)));
    const [left, right] = chart.layout.xaxis.range;
    const short = (position) => commits[Math.max(0, Math.min(commits.length - 1, position))].short;
    const [low, high] = chart.layout.yaxis.range.map((height) => toValue(height).toPrecision(12)).map(Number);
    const [first, last] = [Math.ceil(left), Math.floor(right)].sort((a, b) => a - b);
    if (hasX || hasY) changeView({ ...(hasX && { from: short(first), to: short(last) }), ...(hasY && { low, high }) });
  });
}

/** From the newest back, each tag that has room beside the others. A point's label names all of its own. */
function tagMarks(commits, [start, end], width) {
  const marks = { shapes: [], annotations: [] };
  let free = width;
  for (let x = Math.floor(end); x >= start; x--) {
    const names = commits[x]?.tags.join(", ");
    if (!names) continue;
    const text = names.length > TAG_LETTERS ? `${names.slice(0, TAG_LETTERS - 1)}…` : names;
    const [middle, half] = [(width * (x - start)) / (end - start), (TAG_LETTER_WIDTH * (text.length + 1)) / 2];
    const xshift = Math.max(0, half - middle) + Math.min(0, width - middle - half);
    if (middle + xshift + half > free + 0.01) continue;
    free = middle + xshift - half;
    marks.shapes.push({ type: "line", layer: "below", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: themeColor("line"), width: 1 } });
    marks.annotations.push({ x, xshift, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, text: plainText(text), font: { family: themeColor("mono") } });
  }
  return marks;
}

/** Draw `lines`, and return the items of the chart's legend. */
async function drawHistory(container, lines, { unit, showRate, logarithmic, withReferences, view }) {
  const shownUnit = showRate ? lines[0].rate.unit : unit;
  const largest = lines.flatMap((line) => present(line.measured).map((position) => converter(line, showRate)(line.measured[position])))
    .reduce((a, b) => Math.max(a, Math.abs(b)), 0);
  const [divisor, unitName] = unitStep(largest, shownUnit);
  const used = new Set(lines.flatMap((line) => line.commits));
  const all = siteData.catalog.commits.filter((commit) => used.has(commit));
  const firstOf = (line) => line.commits[Math.min(present(line.measured)[0] ?? Infinity, present(line.level)[0] ?? Infinity, line.problems[0]?.[0] ?? Infinity)];
  const commits = all.slice(Math.min(...lines.map((line) => all.indexOf(firstOf(line) ?? all.at(-1)))));
  const withMarkers = lines.reduce((count, line) => count + present(line.measured).length, 0) <= MOST_MARKERS;
  const traces = [];
  const failures = [];
  const legend = [];

  for (const line of lines) {
    const convert = converter(line, showRate);
    const plotted = (value) => convert(value) / divisor;
    const describe = (value) => valueText(convert(value), shownUnit);
    traces.push(...lineTraces(line, plotted, describe, withMarkers));
    for (const [position, { verdict, reason }] of line.problems) {
      const { short, subject, date } = line.commits[position];
      failures.push({ x: short, text: hoverText(`${short} · ${date}`, subject, line.label, `${verdict}: ${reason}`) });
    }
    for (const mark of withReferences ? line.references.map((each) => ({ ...each, ...referenceStyle(each, line) })) : []) {
      const name = lines.length > 1 ? `${mark.name} (${line.testbed.label})` : mark.name;
      traces.push({
        meta: mark.role, name: plainText(name), mode: "lines", xaxis: "x2", x: [0, 0.25, 0.5, 0.75, 1], y: Array(5).fill(plotted(mark.value)),
        line: { color: mark.color, width: 1.5, dash: mark.dash }, hoverinfo: "text", text: hoverText(name, describe(mark.value), `run ${mark.run}`),
      });
      legend.push(legendItem([`${name} ${describe(mark.value)}`, runMark(mark)], mark.color, mark.dash));
    }
  }
  const yaxis = valueAxis(shownUnit === "seconds" ? `time (${unitName})` : unitName, traces.flatMap((trace) => trace.y), logarithmic);
  if (failures.length) {
    traces.push({
      meta: "failed", mode: "markers", yaxis: "y2", x: failures.map(({ x }) => x), y: failures.map(() => 0.03),
      text: failures.map(({ text }) => text), hoverinfo: "text", marker: { symbol: "x", size: 9, color: themeColor("bad") },
    });
    legend.push(element("li", {}, element("b", { class: "bad" }, "✕ "), "failed or lost"));
  }
  const range = commitRange(commits, view);
  const heights = ["low", "high"].map((key) => parseFloat(view.get(key)) / divisor).map((value) => (logarithmic ? Math.log10(value) : value));
  if (heights.every(Number.isFinite)) Object.assign(yaxis, { range: heights, autorange: false });
  const frame = { visible: false, range: [0, 1], fixedrange: true };
  await drawChart(container, traces, {
    xaxis: axis("", {
      type: "category", categoryorder: "array", categoryarray: commits.map((commit) => commit.short),
      range: [...range], showgrid: false, showline: true, ticks: "outside", tickcolor: themeColor("line"),
      nticks: Math.floor(container.clientWidth / 110), tickangle: 0, tickfont: { family: themeColor("mono"), size: 11 },
    }),
    xaxis2: { ...frame, overlaying: "x" },
    yaxis,
    yaxis2: { ...frame, overlaying: "y" },
    ...tagMarks(commits, range, container.clientWidth - AXIS_WIDTH),
  }, { doubleClick: false });
  keepZoomInView(container, commits, (height) => divisor * (logarithmic ? 10 ** height : height));

  const color = lines.length > 1 ? themeColor("muted") : lines[0].color;
  const fitted = traces.some((trace) => trace.meta === "drift-free");
  return [
    fitted && legendItem("drift-free", color),
    fitted && legendItem("95% band", color, "band"),
    legendItem("as measured", color, withMarkers ? "point" : "faint"),
    ...legend,
  ];
}
