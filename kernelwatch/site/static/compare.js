// The comparison page: any two commits of one machine, side by side.
"use strict";

const { catalog } = siteData;
const ORDER = ["failed", "lost", "slower", "faster", "inconclusive", "chained", "unpaired", "same", "new", "one side"];
const REVERSED = { slower: "faster", faster: "slower", same: "same", inconclusive: "inconclusive" };

/** What is stored for the commit at `position` among the testbed's commits. */
async function loadCommit(testbed, position) {
  const chunk = await loadData(`commits-${catalog.testbeds.indexOf(testbed)}-${Math.floor(position / catalog.commitsPerFile)}`);
  const stored = chunk[position % catalog.commitsPerFile];
  const [measured, level, chains] = unpackRows(stored.numbers, 3);
  return { ...stored, position, measured, level, chains };
}

/** A function from a case to the verdict of `head` against `base`, if that pair was measured. */
function pairedVerdicts(base, head) {
  const pair = head.pairs[base.position];
  if (!pair) return () => undefined;
  const [ratio, low, high, before, after] = unpackRows(pair.numbers, 5);
  return (at) => {
    const verdict = catalog.verdicts[pair.verdicts[at]];
    if (!verdict || verdict === "skipped") return undefined;
    return { verdict, ratio: ratio[at], low: low[at], high: high[at], before: before[at], after: after[at], reason: pair.reasons[at] };
  };
}

function reversed(paired) {
  if (!paired || !(paired.verdict in REVERSED)) return undefined;
  const { verdict, ratio, low, high, before, after } = paired;
  return { verdict: REVERSED[verdict], ratio: 1 / ratio, low: 1 / high, high: 1 / low, before: after, after: before };
}

function withoutPair(base, head, at) {
  const [before, after] = [base.measured[at], head.measured[at]];
  if (head.problems[at]) return { before, after, ...head.problems[at] };
  if (Number.isNaN(before) && Number.isNaN(after)) return undefined;
  if (Number.isNaN(before) || Number.isNaN(after)) return { verdict: "one side", before, after, reason: base.problems[at]?.reason };
  const chained = head.level[at] / base.level[at];
  if (Number.isFinite(chained) && base.chains[at] === head.chains[at]) {
    return { verdict: "chained", ratio: chained, before: base.level[at], after: head.level[at] };
  }
  return { verdict: "unpaired", ratio: after / before, before, after };
}

function compareCases(base, head) {
  const [forward, backward] = [pairedVerdicts(base, head), pairedVerdicts(head, base)];
  const size = (row) => Math.abs(Math.log(row.ratio)) || 0;
  return catalog.cases
    .map((entry, at) => ({ ...entry, ...(forward(at) ?? reversed(backward(at)) ?? withoutPair(base, head, at)) }))
    .filter((row) => row.verdict)
    .sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict) || size(b) - size(a));
}

/** The ratio and its interval on a logarithmic line that reaches `reach` either side of no change. */
function intervalPlot(row, reach) {
  if (!(row.ratio > 0 && Number.isFinite(row.ratio))) return "";
  const place = (ratio) => 50 + 47 * Math.max(-1, Math.min(1, Math.log(ratio) / reach));
  return element("div", { class: `forest ${{ slower: "bad", faster: "good" }[row.verdict] ?? ""}`, "aria-hidden": true },
    row.low > 0 && element("span", { style: `left: ${place(row.low)}%; right: ${100 - place(row.high)}%` }),
    element("i", { style: `left: ${place(row.ratio)}%` }));
}

const ratioText = (ratio) => (ratio >= 1 && ratio < 10 ? ratio.toFixed(3) : formatNumber(ratio));

function comparisonTable(rows, testbed) {
  const sizes = rows.map((row) => Math.abs(Math.log(row.ratio))).filter(Number.isFinite);
  const reach = 1.1 * sizes.reduce((a, b) => Math.max(a, b), 0.1);
  const interval = (row) => Number.isFinite(row.low) && Number.isFinite(row.high) &&
    element("span", { class: "muted small interval" }, ` ${ratioText(row.low)}–${ratioText(row.high)}`);
  return table(["Case", "Base", "Head", "Head ÷ base", "Lower | higher", "Verdict"], rows.map((row) => element("tr", {},
    element("th", { scope: "row" },
      element("a", { href: `${row.link}&${new URLSearchParams({ machine: testbed.label })}` }, element("span", { class: "muted" }, `${row.family} `), row.title),
      row.reason && element("div", { class: "reason" }, row.reason)),
    cell("Base", formatValue(row.before, row.unit) || "–"),
    cell("Head", formatValue(row.after, row.unit) || "–"),
    cell("Head ÷ base", Number.isFinite(row.ratio) && ratioText(row.ratio), interval(row)),
    element("td", { class: "plot" }, intervalPlot(row, reach)),
    cell("Verdict", badge(row.verdict)))));
}

function findCommit(commits, name) {
  const matches = commits.filter((commit) => commit.tags.includes(name) || commit.hash.startsWith(name));
  return matches.length === 1 ? commits.indexOf(matches[0]) : -1;
}

async function drawComparison(view) {
  const testbed = view.has("machine") ? catalog.testbeds.find(({ label }) => label === view.get("machine")) : catalog.testbeds[0];
  if (!testbed) throw new Error(`This site has no results from a machine named ${view.get("machine")}.`);
  pointNavigationAt(testbed);
  const commits = testbed.commits.map((position) => catalog.commits[position]);
  const head = view.has("head") ? findCommit(commits, view.get("head")) : commits.length - 1;
  const base = view.has("base") ? findCommit(commits, view.get("base")) : Math.max(head - 1, 0);
  const options = commits.map((commit) => [commit.short, [commit.short, ...commit.tags, commit.subject].join("  ")]).reverse();
  const shown = { base: commits[base]?.short ?? [], head: commits[head]?.short ?? [] };
  const side = (title, key) => dropDown(title, key, options, shown[key], (value) => changeView({ ...shown, [key]: value }));
  refill(byId("filters"), [
    catalog.testbeds.length > 1 && dropDown("Machine", "machine", catalog.testbeds.map(({ label }) => [label, label]), testbed.label,
      (machine) => changeView({ machine, base: [], head: [] })),
    side("Base", "base"),
    side("Head", "head"),
    element("button", { type: "button", class: "button", "data-key": "swap", onclick: () => changeView({ base: shown.head, head: shown.base }) }, "Swap"),
  ]);
  if (head < 0 || base < 0) throw new Error(`${view.get(head < 0 ? "head" : "base")} does not name one commit measured on ${testbed.label}.`);
  if (commits.length === 1) throw new Error("Only one commit is measured so far. Run asv compare HEAD~1 HEAD, then publish again.");
  if (base === head) throw new Error("Choose two different commits.");

  const rows = compareCases(await loadCommit(testbed, base), await loadCommit(testbed, head));
  const count = (verdict) => rows.filter((row) => row.verdict === verdict).length;
  const describe = (title, commit) => [element("dt", {}, title), element("dd", {}, commitLink(commit), ` ${commit.subject} `, element("span", { class: "muted small date" }, commit.date))];
  refill(byId("sides"), [...describe("Base", commits[base]), ...describe("Head", commits[head])]);
  refill(byId("counts"), ORDER.filter((verdict) => verdict !== "one side" && count(verdict)).map((verdict) => badge(verdict, `${count(verdict)} ${verdict}`)));
  byId("command").textContent = `kernelwatch compare ${shown.base} ${shown.head}`;
  byId("not-paired").hidden = !count("chained") && !count("unpaired");

  const [both, oneSide] = [false, true].map((wanted) => rows.filter((row) => ["one side", "new"].includes(row.verdict) === wanted));
  refill(byId("cases"), [
    both.length > 0 && comparisonTable(both, testbed),
    oneSide.length > 0 && element("details", { class: "more" },
      element("summary", {}, `${oneSide.length} measured at only one of the two`), comparisonTable(oneSide, testbed)),
  ]);
}

followView(drawComparison);
