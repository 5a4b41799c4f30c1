// The case page: one benchmark's history, filtered by parameter and machine.
"use strict";

const { catalog } = siteData;
const LISTED_COMMITS = 200;

/** Toggles for one filter. With none pressed, "all" is. */
function filterChips(title, key, options, chosen, hasData = () => true) {
  const toggled = (value) => (chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value]);
  return chipGroup(title, [
    { label: "all", pressed: !chosen.length, pick: () => changeView({ [key]: [] }) },
    ...options.map(([value, label]) => ({
      label,
      pressed: chosen.includes(value),
      disabled: !hasData(value) && !chosen.includes(value),
      pick: () => changeView({ [key]: toggled(value) }),
    })),
  ]);
}

function switchChips(title, key, options, chosen) {
  return chipGroup(title, options.map(([value, label]) => ({ label, pressed: value === chosen, pick: () => changeView({ [key]: value }) })));
}

function drawFilters(view, benchmark, lines) {
  const pickBenchmark = (name) => {
    const cleared = Object.fromEntries(benchmark.axes.map((axis) => [`p-${axis.name}`, []]));
    changeView({ ...cleared, benchmark: name });
  };
  const names = catalog.benchmarks.map(({ name }) => [name, name]);
  refill(byId("benchmark"), [dropDown("Benchmark", "benchmark", names, benchmark.name, pickBenchmark)]);
  refill(byId("filters"), [
    ...benchmark.axes.map((axis, position) =>
      filterChips(axis.name, `p-${axis.name}`, axis.values, view.getAll(`p-${axis.name}`),
        (value) => lines.some((line) => line.numbers && line.params[position] === value))),
    catalog.testbeds.length > 1 &&
      filterChips("Machine", "machine", catalog.testbeds.map(({ label }) => [label, label]), view.getAll("machine")),
  ]);
}

function chosenLines(view, benchmark, stored) {
  const allows = (key, value) => !view.has(key) || view.getAll(key).includes(value);
  const chosen = stored.filter((line) =>
    allows("machine", catalog.testbeds[line.testbed].label) &&
    benchmark.axes.every((axis, position) => allows(`p-${axis.name}`, line.params[position])));
  return chosen.map((line) => {
    const testbed = catalog.testbeds[line.testbed];
    const [measured, level, low, high, chains] = unpackRows(line.numbers || "", 5);
    const label = [line.label, catalog.testbeds.length > 1 && testbed.label].filter(Boolean).join(" · ");
    const commits = testbed.commits.map((position) => catalog.commits[position]);
    return { ...line, measured, level, low, high, chains, label, commits, rate: line.rate && { amount: line.rate[0], unit: line.rate[1] }, machine: testbed.label };
  });
}

function figuresTable(lines, benchmark) {
  const columns = [["Newest", "value"], ["Rate", "rate"], ["Of limit", "share"], ["Best peer", "peer"]]
    .filter(([, key]) => lines.some((line) => line.figures[key]));
  const alone = (line) => {
    const view = currentView();
    benchmark.axes.forEach((axis, position) => view.set(`p-${axis.name}`, line.params[position]));
    view.set("machine", line.machine);
    return `#${view}`;
  };
  const rows = lines.map((line) => element("tr", {},
    element("th", { scope: "row" },
      line.color && swatch(line.color),
      element("a", { href: alone(line) }, line.label || benchmark.title),
      line.figures.note && element("div", { class: "reason" }, line.figures.note)),
    columns.map(([title, key]) => cell(title, line.figures[key]))));
  return table(["Case", ...columns.map(([title]) => title)], rows);
}

/** The plotted values as text, for keyboards and screen readers. */
function commitsTable(line, unit) {
  const problems = new Map(line.problems);
  const fitted = present(line.level).length > 0;
  const positions = [...line.commits.keys()].filter((at) => Number.isFinite(line.measured[at]) || problems.has(at));
  const rows = positions.slice(-LISTED_COMMITS).reverse().map((at) => {
    const commit = line.commits[at];
    const problem = problems.get(at);
    const interval = Number.isFinite(line.high[at]) && `±${(50 * Math.log(line.high[at] / line.low[at])).toFixed(1)}%`;
    return element("tr", {},
      element("th", { scope: "row" }, commitLink(commit), ` ${commit.subject}`, problem && element("div", { class: "reason" }, problem.reason)),
      cell("Date", commit.date),
      cell("Measured", problem ? badge(problem.verdict) : formatValue(line.measured[at], unit)),
      fitted ? [cell("Drift-free", formatValue(line.level[at], unit)), cell("95% band", interval)] : []);
  });
  const title = positions.length > LISTED_COMMITS ? `Newest ${LISTED_COMMITS} commits` : "Commit";
  return table([title, "Date", "Measured", ...(fitted ? ["Drift-free", "95% band"] : [])], rows);
}

function openComparison({ points: [point] }) {
  const testbed = catalog.testbeds.find(({ label }) => label === point.customdata);
  if (testbed) location.href = `compare.html#${new URLSearchParams({ machine: testbed.label, head: point.x })}`;
}

/** Whether a linear axis would flatten some of the lines, beside the others or beside a distant peer or limit. */
function isWidelySpread(lines) {
  const marks = lines.length > 1 ? [] : references(lines[0]).map(({ value }) => value);
  const values = [...lines.flatMap((line) => [...line.measured]), ...marks].filter((value) => value > 0);
  return values.reduce((a, b) => Math.max(a, b), 0) > 10 * values.reduce((a, b) => Math.min(a, b), Infinity);
}

async function drawCase(view) {
  const position = view.has("benchmark") ? catalog.benchmarks.findIndex(({ name }) => name === view.get("benchmark")) : 0;
  if (position < 0) throw new Error(`This site has no benchmark named ${view.get("benchmark")}. The overview lists them all.`);
  const benchmark = catalog.benchmarks[position];
  const stored = await loadData(`benchmark-${position}`);
  document.title = `${benchmark.title} · ${catalog.project}`;
  byId("title").textContent = `${benchmark.family} · ${benchmark.title}`;
  byId("source").textContent = stored.code;
  drawFilters(view, benchmark, stored.lines);

  const lines = chosenLines(view, benchmark, stored.lines);
  const measured = lines.filter((line) => line.numbers);
  if (!measured.length) {
    const notes = new Set(lines.map((line) => line.figures.note).filter(Boolean));
    throw new Error(["Nothing was measured for this choice.", ...notes].join(" "));
  }
  measured.forEach((line, order) => (line.color = seriesColor(order)));
  pointNavigationAt(catalog.testbeds[measured[0].testbed]);

  const hasRate = measured.every((line) => line.rate && line.rate.unit === measured[0].rate.unit);
  const showRate = hasRate && view.get("y") === "rate";
  const logarithmic = view.has("scale") ? view.get("scale") === "log" : benchmark.unit === "seconds" && isWidelySpread(measured);
  refill(byId("switches"), [
    hasRate && switchChips("Show", "y", [["time", "time"], ["rate", "rate"]], showRate ? "rate" : "time"),
    switchChips("Scale", "scale", [["linear", "linear"], ["log", "log"]], logarithmic ? "log" : "linear"),
  ]);

  const oneCase = measured.every((line) => line.name === measured[0].name);
  const hasReferences = measured.some((line) => line.peers.length || line.limit);
  byId("result").hidden = false; // Plotly needs the chart's size
  const chart = byId("chart");
  refill(byId("legend"), await drawHistory(chart, measured, { unit: benchmark.unit, showRate, logarithmic, withReferences: oneCase }));
  chart.removeAllListeners("plotly_click");
  if (!NARROW.matches) chart.on("plotly_click", openComparison); // on a phone, a tap is the hover

  byId("pick-one").hidden = oneCase || !hasReferences;
  byId("no-peers").hidden = hasReferences || !hasRate;
  byId("no-pairs").hidden = measured.some((line) => present(line.level).length);
  refill(byId("figures"), [figuresTable(measured, benchmark)]);
  byId("commits").hidden = measured.length > 1;
  refill(byId("commits"), measured.length > 1 ? [] : [commitsTable(measured[0], benchmark.unit)]);
}

followView(drawCase);
onAppearanceChange(() => dispatchEvent(new Event("hashchange")));
