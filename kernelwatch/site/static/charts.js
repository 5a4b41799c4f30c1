// Plotly in the page's own colours.
"use strict";

const DARK = matchMedia("(prefers-color-scheme: dark)");
const NARROW = matchMedia("(max-width: 760px)");

const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function paletteColor(palette, position) {
  const colors = themeColor(palette).split(/\s+/);
  return colors[position % colors.length];
}

const seriesColor = (position) => paletteColor("series", position);
const peerColor = (name) => paletteColor("peers", PEER_NAMES.indexOf(name));

function onAppearanceChange(redraw) {
  for (const query of [DARK, NARROW]) query.addEventListener("change", redraw);
}

/** Plotly reads tags and entities in its labels, so all text that users wrote passes through here. */
const plainText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function hoverText(title, ...lines) {
  const width = NARROW.matches ? 40 : 76;
  const clipped = (line) => plainText(line.length > width ? `${line.slice(0, width - 1)}…` : line);
  return [`<b>${clipped(title)}</b>`, ...lines.filter(Boolean).map(clipped)].join("<br>");
}

function axis(title, settings = {}) {
  return {
    title: { text: plainText(title), standoff: 10, font: { size: 12 } },
    gridcolor: themeColor("grid"),
    linecolor: themeColor("line"),
    zeroline: false,
    automargin: true,
    ...settings,
  };
}

/** An axis for `values`: from zero if linear, and labelled in full at round numbers if logarithmic. */
function valueAxis(title, values, logarithmic) {
  if (!logarithmic) return axis(title, { type: "linear", rangemode: "tozero", exponentformat: "SI" });
  const powers = values.filter((value) => value > 0 && Number.isFinite(value)).map(Math.log10);
  const low = powers.reduce((a, b) => Math.min(a, b), Infinity);
  const high = powers.reduce((a, b) => Math.max(a, b), -Infinity);
  if (!(high - low > 0.7)) return axis(title, { type: "log", minorloglabels: "complete" });
  const tickvals = [];
  for (let power = Math.floor(low); power <= high + 1; power++) {
    for (const digit of high - low > 2.5 ? [1] : [1, 2, 5]) tickvals.push(Number(`${digit}e${power}`));
  }
  const ticktext = tickvals.map((value) => value.toLocaleString("en-US", { maximumSignificantDigits: 1 }));
  return axis(title, { type: "log", tickvals, ticktext });
}

function drawChart(container, traces, layout, settings = {}) {
  const themed = {
    font: { family: themeColor("sans"), size: 12, color: themeColor("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 20, b: 8 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: themeColor("card"), bordercolor: themeColor("muted"), font: { color: themeColor("text") }, align: "left" },
    dragmode: NARROW.matches ? false : "zoom", // a finger on the chart still scrolls the page
    ...layout,
  };
  return Plotly.react(container, traces, themed, { displayModeBar: false, responsive: true, showTips: false, ...settings });
}

const swatch = (color, shape = "") => element("span", { class: `swatch ${shape}`, style: `color: ${color}` });
const legendItem = (label, color, shape) => element("li", {}, swatch(color, shape), label);
