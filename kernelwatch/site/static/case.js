// The case page: one benchmark's history, filtered by parameter and machine.
"use strict";

const { catalog } = siteData;
const MOST_LINES = 60;
const UNZOOMED = { from: [], to: [], low: [], high: [] };

/** Toggles for one filter. With none pressed, "all" is. */
function filterChips(title, key, options, chosen, hasData = () => true) {
  const toggled = (value) => (chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value]);
  return chipGroup(title, [
    { label: "all", pressed: !chosen.length, pick: () => changeView({ [key]: [], low: [], high: [] }) },
    ...options.map(([value, label]) => ({
      label,
      pressed: chosen.includes(value),
      disabled: !hasData(value) && !chosen.includes(value),
      pick: () => changeView({ [key]: toggled(value), low: [], high: [] }),
    })),
  ]);
}

function isMeasured(benchmark, view) {
  const testbeds = testbedsIn(view);
  return benchmark.testbeds.some((position) => testbeds.includes(catalog.testbeds[position]));
}

function drawFilters(view, benchmark, lines) {
  const pickBenchmark = (name) => {
    const cleared = Object.fromEntries(benchmark.axes.map((axis) => [`p-${axis.name}`, []]));
    changeView({ ...cleared, ...UNZOOMED, benchmark: name });
  };
  const names = catalog.benchmarks.map((each) => [each.name, isMeasured(each, view) ? each.name : `${each.name} (not measured)`]);
  refill(byId("benchmark"), [dropDown("Benchmark", "benchmark", names, benchmark.name, pickBenchmark)]);
  refill(byId("filters"), [
    ...benchmark.axes.map((axis, position) =>
      filterChips(axis.name, `p-${axis.name}`, axis.values, view.getAll(`p-${axis.name}`),
        (value) => lines.some((line) => line.numbers && line.params[position] === value))),
    ...Object.entries({ machine: "Machine", environment: "Environment", branch: "Branch" }).map(([key, title]) => {
      const values = [...new Set(catalog.testbeds.map((testbed) => testbed.view[key]))];
      const labelOf = (value) => (key === "machine" ? catalog.testbeds.find((testbed) => testbed.view.machine === value).machineLabel : value);
      return values.length > 1 && filterChips(title, key, values.map((value) => [value, labelOf(value)]), view.getAll(key).filter((value) => values.includes(value)));
    }),
  ]);
}

function chosenLines(view, benchmark, stored) {
  const testbeds = testbedsIn(view);
  const allows = (key, value) => !view.has(key) || view.getAll(key).includes(value);
  const chosen = stored.filter((line) =>
    testbeds.includes(catalog.testbeds[line.testbed]) &&
    benchmark.axes.every((axis, position) => allows(`p-${axis.name}`, line.params[position])));
  const commits = catalog.testbeds.map((testbed) => testbed.commits.map((position) => catalog.commits[position]));
  return chosen.map((line) => {
    const testbed = catalog.testbeds[line.testbed];
    const [measured, level] = unpackRows(line.numbers ?? "", 2);
    const [band, chains] = unpackRows(line.fit ?? "", 2, Float32Array);
    const [low, high] = [-1, 1].map((sign) => level.map((value, at) => value * Math.exp(sign * band[at])));
    const label = [line.label, testbeds.length > 1 && testbed.label].filter(Boolean).join(" · ");
    const rate = line.rate && { amount: line.rate[0], unit: line.rate[1] };
    return { ...line, measured, level, band, low, high, chains, label, rate, testbed, commits: commits[line.testbed] };
  });
}

function figuresTable(lines, benchmark) {
  const alone = (line) => viewWith({
    ...Object.fromEntries(benchmark.axes.map((axis, position) => [`p-${axis.name}`, line.params[position]])),
    ...line.testbed.view, low: [], high: [],
  });
  const rows = lines.map((line) => ({ ...line.figures, name: line.name, line }));
  const caseCell = (row) => [row.line.color && swatch(row.line.color), element("a", { href: alone(row.line) }, row.line.label || benchmark.title), remarks(row)];
  return sortableTable("cases", [{ id: "case", title: "Case", key: (row) => row.line.label, cell: caseCell }, ...figureColumns(rows, "Newest")], rows);
}

/** The plotted values as text, for keyboards and screen readers. */
function commitsTable(line, unit) {
  const problems = new Map(line.problems);
  const rows = [...line.commits.keys()].filter((at) => Number.isFinite(line.measured[at]) || Number.isFinite(line.level[at]) || problems.has(at));
  const commitCell = (at) => [
    commitLink(line.commits[at]), ` ${line.commits[at].subject} `,
    line.commits[at].tags.map((tag) => [badge("tag", tag), " "]),
    problems.has(at) && element("div", { class: "reason" }, problems.get(at).reason),
    line.edited.includes(at) && element("div", { class: "reason" }, SUITE_EDITED),
  ];
  const fitted = [
    { id: "level", title: "Drift-free", key: (at) => line.level[at], cell: (at) => valueText(line.level[at], unit) },
    { id: "band", title: "95% band", key: (at) => line.band[at], cell: (at) => Number.isFinite(line.level[at]) && `±${(100 * line.band[at]).toFixed(1)}%` },
  ];
  return sortableTable("commits", [
    { id: "commit", title: "Commit", key: (at) => at, cell: commitCell },
    { id: "date", title: "Date", key: (at) => line.commits[at].date, cell: (at) => line.commits[at].date },
    { id: "measured", title: "Measured", key: (at) => line.measured[at], cell: (at) => (problems.has(at) ? badge(problems.get(at).verdict) : valueText(line.measured[at], unit)) },
    ...(present(line.level).length ? fitted : []),
  ], rows.reverse());
}

function openComparison({ points: [point] }) {
  if (point.customdata) location.href = `compare.html#${point.customdata}`;
}

/** Whether a linear axis would flatten some of the lines, beside the others or beside a distant peer or limit. */
function isWidelySpread(lines) {
  const marks = lines.length > 1 ? [] : lines[0].references.map(({ value }) => value);
  const values = [...lines.flatMap((line) => [...line.measured]), ...marks].filter((value) => value > 0);
  return values.reduce((a, b) => Math.max(a, b), 0) > 10 * values.reduce((a, b) => Math.min(a, b), Infinity);
}

async function drawCase(view) {
  if (!catalog.benchmarks.length) throw new Error("The suite has no benchmarks.");
  pointNavigationAt(testbedsIn(view)[0]);
  const position = view.has("benchmark")
    ? catalog.benchmarks.findIndex(({ name }) => name === view.get("benchmark"))
    : Math.max(0, catalog.benchmarks.findIndex((each) => isMeasured(each, view)));
  if (position < 0) throw new Error(`This site has no benchmark named ${view.get("benchmark")}. The overview lists them all.`);
  const benchmark = catalog.benchmarks[position];
  const stored = await loadData(`benchmark-${position}`);
  document.title = `${benchmark.title} · ${catalog.project}`;
  byId("title").textContent = `${benchmark.family} · ${benchmark.title}`;
  byId("source").textContent = stored.code;
  drawFilters(view, benchmark, stored.lines);

  const lines = chosenLines(view, benchmark, stored.lines);
  const known = lines.filter((line) => line.numbers);
  const measured = known.slice(0, MOST_LINES);
  if (!measured.length) {
    const notes = new Set(lines.map((line) => line.figures.note).filter(Boolean));
    throw new Error(["Nothing was measured for this choice.", ...notes, stored.leftOut].join(" "));
  }
  measured.forEach((line, order) => (line.color = seriesColor(order)));

  const hasRate = measured.every((line) => line.rate && line.rate.unit === measured[0].rate.unit);
  const showRate = hasRate && view.get("y") === "rate";
  const logarithmic = view.has("scale") ? view.get("scale") === "log" : benchmark.unit === "seconds" && isWidelySpread(measured);
  refill(byId("switches"), [
    hasRate && switchChips("Show", "y", [["time", "time"], ["rate", "rate"]], showRate ? "rate" : "time", { low: [], high: [] }),
    switchChips("Scale", "scale", [["linear", "linear"], ["log", "log"]], logarithmic ? "log" : "linear", { low: [], high: [] }),
    Object.keys(UNZOOMED).some((key) => view.has(key)) && element("button", { type: "button", class: "button", onclick: () => changeView(UNZOOMED) }, "Zoom out"),
  ]);

  const oneCase = measured.every((line) => line.name === measured[0].name);
  const hasReferences = measured.some((line) => line.references.length);
  byId("result").hidden = false; // Plotly needs the chart's size
  const chart = byId("chart");
  refill(byId("legend"), await drawHistory(chart, measured, { unit: benchmark.unit, showRate, logarithmic, withReferences: oneCase, view }));
  chart.removeAllListeners("plotly_click");
  if (!NARROW.matches) chart.on("plotly_click", openComparison); // on a phone, a tap is the hover

  byId("left-out").textContent = [stored.leftOut, known.length > MOST_LINES && `The chart shows the first ${MOST_LINES} of ${known.length} lines.`].filter(Boolean).join(" ");
  const runs = oneCase ? measured.flatMap((line) => line.references.map(({ source }) => (measured.length > 1 ? `${line.testbed.label}: ${source}` : source))) : [];
  refill(byId("runs"), [...new Set(runs)].map((text) => element("li", {}, text)));
  byId("pick-one").hidden = oneCase || !hasReferences;
  byId("no-peers").hidden = hasReferences || !hasRate;
  byId("no-pairs").hidden = measured.some((line) => present(line.level).length);
  refill(byId("figures"), [figuresTable(known, benchmark)]);
  byId("commits").hidden = measured.length > 1;
  refill(byId("commits"), measured.length > 1 ? [] : [commitsTable(measured[0], benchmark.unit)]);
}

followView(drawCase);
onAppearanceChange(() => dispatchEvent(new Event("hashchange")));
