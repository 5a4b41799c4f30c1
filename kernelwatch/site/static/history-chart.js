// The chart of the case page. A line is one case on one machine:
// {label, color, commits, measured, level, low, high, chains, problems, rate, peers, limit}, with values in `unit`.
"use strict";

const MANY_COMMITS = 120;
// Each marker is an element of the page. Past this many, the measured values are drawn as a faint line.
const MOST_MARKERS = 3000;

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
    const { short, subject, date } = line.commits[position];
    const figure = (name, value) => Number.isFinite(value) && `${name} ${describe(value)}`;
    return hoverText(`${short} · ${date}`, subject, line.label,
      figure("drift-free", line.level[position]), figure("measured", line.measured[position]));
  };
  const trace = (role, positions, values, style) => ({
    meta: role, name: plainText(line.label), x: at(positions), y: positions.map((position) => plotted(values[position])), ...style,
  });
  const pointed = (positions) => ({ text: positions.map(hover), hoverinfo: "text", customdata: positions.map(() => line.machine) });
  const edge = { mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const raw = trace("measured", measured, line.measured, {
    ...pointed(measured),
    mode: !withMarkers ? "lines" : fitted.length || crowded ? "markers" : "lines+markers",
    line: withMarkers ? { color: line.color, width: 1, dash: "dot" } : { color: line.color + (fitted.length ? "50" : ""), width: 1 },
    marker: { color: line.color, size: crowded ? 3 : 7, opacity: fitted.length ? 0.5 : 0.9 },
  });
  // Levels are comparable only where pairs join them, so each chain of pairs is a line of its own.
  const chains = [...new Set(fitted.map((position) => line.chains[position]))].flatMap((chain) => {
    const linked = fitted.filter((position) => line.chains[position] === chain);
    return [
      trace("low", linked, line.low, edge),
      trace("high", linked, line.high, { ...edge, fill: "tonexty", fillcolor: `${line.color}38` }),
      trace("drift-free", linked, line.level, { ...pointed(linked), mode: "lines", line: { color: line.color, width: 2.2 } }),
    ];
  });
  return [raw, ...chains];
}

/** The peers' and the hardware's marks for one line, as {role, name, value, color, dash}. */
function references(line) {
  const peers = line.peers.map(([name, value]) => ({ role: "peer", name, value, color: peerColor(name), dash: "dash" }));
  const limit = line.limit ? [{ role: "limit", name: "hardware limit", value: line.limit, color: themeColor("text"), dash: "dot" }] : [];
  return [...peers, ...limit];
}

function tagMarks(commits) {
  const tagged = commits.filter((commit) => commit.tags.length).slice(-12);
  const position = (commit) => commits.indexOf(commit);
  return {
    shapes: tagged.map((commit) => ({
      type: "line", layer: "below", x0: position(commit), x1: position(commit), yref: "paper", y0: 0, y1: 1, line: { color: themeColor("line"), width: 1 },
    })),
    annotations: tagged.map((commit) => ({
      x: position(commit), yref: "paper", y: 1, yanchor: "bottom", showarrow: false, text: plainText(commit.tags.join(", ")),
    })),
  };
}

/** Draw `lines`, and return the items of the chart's legend. */
async function drawHistory(container, lines, { unit, showRate, logarithmic, withReferences }) {
  const shownUnit = showRate ? lines[0].rate.unit : unit;
  const largest = lines.flatMap((line) => present(line.measured).map((position) => converter(line, showRate)(line.measured[position])))
    .reduce((a, b) => Math.max(a, b), 0);
  const [divisor, unitName] = unitStep(largest, shownUnit);
  const used = new Set(lines.flatMap((line) => line.commits));
  const all = siteData.catalog.commits.filter((commit) => used.has(commit));
  const firstOf = (line) => line.commits[Math.min(present(line.measured)[0] ?? Infinity, present(line.level)[0] ?? Infinity, line.problems[0]?.[0] ?? Infinity)];
  const commits = all.slice(Math.min(...lines.map((line) => all.indexOf(firstOf(line)))));
  const withMarkers = lines.reduce((count, line) => count + present(line.measured).length, 0) <= MOST_MARKERS;
  const traces = [];
  const failures = [];
  const legend = [];

  for (const line of lines) {
    const convert = converter(line, showRate);
    const plotted = (value) => convert(value) / divisor;
    const describe = (value) => formatValue(convert(value), shownUnit);
    traces.push(...lineTraces(line, plotted, describe, withMarkers));
    for (const [position, { verdict, reason }] of line.problems) {
      const { short, subject, date } = line.commits[position];
      failures.push({ x: short, text: hoverText(`${short} · ${date}`, subject, line.label, `${verdict}: ${reason}`) });
    }
    for (const mark of withReferences ? references(line) : []) {
      const name = lines.length > 1 ? `${mark.name} (${line.machine})` : mark.name;
      traces.push({
        meta: mark.role, name: plainText(name), mode: "lines", xaxis: "x2", x: [0, 0.25, 0.5, 0.75, 1], y: Array(5).fill(plotted(mark.value)),
        line: { color: mark.color, width: 1.5, dash: mark.dash }, hoverinfo: "text", text: hoverText(name, describe(mark.value)),
      });
      legend.push(legendItem(`${name} ${describe(mark.value)}`, mark.color, mark.dash));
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
  const margin = Math.max(0.4, commits.length / 100);
  const frame = { visible: false, range: [0, 1], fixedrange: true };
  await drawChart(container, traces, {
    xaxis: axis("", {
      type: "category", categoryorder: "array", categoryarray: commits.map((commit) => commit.short),
      range: [-margin, commits.length - 1 + margin], showgrid: false, showline: true, ticks: "outside", tickcolor: themeColor("line"),
      nticks: NARROW.matches ? 4 : 12, tickangle: 0, tickfont: { family: themeColor("mono"), size: 11 },
    }),
    xaxis2: { ...frame, overlaying: "x" },
    yaxis,
    yaxis2: { ...frame, overlaying: "y" },
    ...tagMarks(commits),
  });

  const color = lines.length > 1 ? themeColor("muted") : lines[0].color;
  const fitted = traces.some((trace) => trace.meta === "drift-free");
  return [
    fitted && legendItem("drift-free", color),
    fitted && legendItem("95% band", color, "band"),
    legendItem("as measured", color, withMarkers ? "point" : "faint"),
    ...legend,
  ];
}
