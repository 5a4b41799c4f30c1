// The comparison page: any two commits of one machine and environment, on whichever branches.
"use strict";

const { catalog } = siteData;
const ORDER = ["failed", "lost", "slower", "faster", "inconclusive", "new", "same", "one side"];
const TONES = { slower: "bad", faster: "good" };

/** The ratio and its interval on a logarithmic line that reaches `reach` either side of no change. */
function intervalPlot(row, reach) {
  if (!(row.ratio > 0)) return "";
  const place = (ratio) => 50 + 47 * Math.max(-1, Math.min(1, Math.log(ratio) / reach));
  return element("div", { class: `forest ${TONES[row.verdict] ?? ""}`, "aria-hidden": true },
    row.low > 0 && element("span", { style: `left: ${place(row.low)}%; right: ${100 - place(row.high)}%` }),
    element("i", { style: `left: ${place(row.ratio)}%` }));
}

const causeList = ({ functions, flame }) => element("ul", { class: "causes" },
  functions.map(({ name, place, growth }) => element("li", {}, element("b", {}, growth), " in ", element("code", {}, name), element("span", { class: "muted" }, ` ${place}`))),
  element("li", {}, element("a", { href: flame }, "Flame graph")));

const changeOf = (row) => Math.abs(Math.log(row.ratio));

function comparisonTable(name, rows, testbed) {
  const reach = 1.1 * rows.map(changeOf).filter(Number.isFinite).reduce((a, b) => Math.max(a, b), 0.1);
  const side = (id, title) => ({ id, title, key: (row) => row[id], cell: (row) => valueText(row[id], row.unit) || "–" });
  const caseCell = (row) => [
    element("a", { href: `${row.link}&${new URLSearchParams(testbed.view)}` }, element("span", { class: "muted" }, `${row.family} `), row.title),
    row.reason && element("div", { class: "reason" }, row.reason),
    row.cause && causeList(row.cause),
  ];
  const changeCell = (row) => {
    const [words, interval] = changeWords(row);
    return [element("span", { class: TONES[row.verdict] }, words), interval && element("span", { class: "muted small detail" }, ` ${interval}`)];
  };
  return sortableTable(name, [
    { id: "case", title: "Case", key: (row) => row.name, cell: caseCell },
    side("before", "Base"),
    side("after", "Head"),
    { id: "ratio", title: "Change", key: (row) => row.ratio, cell: changeCell },
    { id: "size", title: "Size", style: "plot", key: changeOf, cell: (row) => intervalPlot(row, reach) },
    { id: "verdict", title: "Verdict", key: (row) => ORDER.indexOf(row.verdict), cell: (row) => badge(row.verdict) },
  ], rows, { limit: 300 });
}

/** The commits of each of a ledger's branches, oldest first. */
const branchesOf = (ledger) => catalog.testbeds.filter((testbed) => testbed.ledger === ledger).map((testbed) => ({
  testbed,
  commits: testbed.commits.map((position, at) => ({ ...catalog.commits[position], row: testbed.rows[at] })),
}));

/** By tag, branch or the start of its hash. */
function findCommit(branches, name) {
  const all = branches.flatMap(({ commits }) => commits);
  const matches = all.filter(({ hash }) => hash.startsWith(name));
  return all.find(({ tags }) => tags.includes(name))
    ?? branches.find(({ testbed }) => testbed.view.branch === name)?.commits.at(-1)
    ?? (new Set(matches.map(({ hash }) => hash)).size === 1 ? matches[0] : undefined);
}

function drawChoices(view, testbed, branches, base, head) {
  const shown = { base: base?.short ?? [], head: head?.short ?? [] };
  const seen = new Set();
  const options = branches.flatMap(({ testbed: { view: { branch } }, commits }) => commits.toReversed()
    .filter(({ hash }) => !seen.has(hash) && seen.add(hash))
    .map((commit) => [commit.short, [commit.short, ...commit.tags, commit.subject].join("  "), branches.length > 1 && branch]));
  const choose = (changes) => changeView({ ...testbed.view, ...shown, evidence: [], ...changes });
  const side = (title, key) => dropDown(title, key, options, shown[key], (value) => choose({ [key]: value }));
  const machines = catalog.testbeds.map(({ label }) => [label, label]);
  refill(byId("filters"), [
    machines.length > 1 && dropDown("Machine", "machine", machines, testbed.label,
      (label) => choose({ ...catalog.testbeds.find((other) => other.label === label).view, base: [], head: [] })),
    side("Base", "base"),
    side("Head", "head"),
    element("button", { type: "button", class: "button", "data-key": "swap", onclick: () => choose({ base: shown.head, head: shown.base }) }, "Swap"),
  ]);
}

function drawRows(view, testbed, all) {
  const rows = all.filter((row) => !view.has("case") || row.name === view.get("case"));
  const [both, oneSide] = [false, true].map((wanted) => rows.filter((row) => (row.verdict === "one side") === wanted));
  refill(byId("cases"), [
    both.length > 0 && comparisonTable("cases", both, testbed),
    view.has("case") && element("p", {}, element("button", { type: "button", class: "button", onclick: () => changeView({ case: [] }) }, "Show all cases")),
    oneSide.length > 0 && element("details", {},
      element("summary", {}, `${oneSide.length} measured at only one of the two`), comparisonTable("one-side", oneSide, testbed)),
  ]);
}

async function drawComparison(view) {
  const [testbed] = testbedsIn(view);
  pointNavigationAt(testbed);
  const branches = branchesOf(testbed.ledger).sort((a, b) => (b.testbed === testbed) - (a.testbed === testbed));
  const head = view.has("head") ? findCommit(branches, view.get("head")) : branches[0].commits.at(-1);
  const before = branches.map(({ commits }) => commits[commits.findIndex(({ hash }) => hash === head?.hash) - 1]).find(Boolean);
  const base = view.has("base") ? findCommit(branches, view.get("base")) : before ?? head;
  drawChoices(view, testbed, branches, base, head);
  if (!head || !base) throw new Error(`${view.get(head ? "base" : "head")} does not name one commit measured on ${testbed.label}.`);
  if (branches.every(({ commits }) => commits.every(({ hash }) => hash === head.hash))) {
    throw new Error(`Only one commit is measured so far. Run ${catalog.tool} run HEAD~1^!, then publish again.`);
  }
  if (base.hash === head.hash) throw new Error("Choose two different commits.");
  // The link must still show these two when there are newer commits.
  if (!["machine", "base", "head"].every((key) => view.has(key))) location.replace(viewWith({ ...testbed.view, base: base.short, head: head.short }));

  const bySeries = view.get("evidence") === "series";
  const { rows, hasPair } = await judgeBetween(testbed.ledger, base.row, head.row, bySeries);
  rows.sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict) || (changeOf(b) || 0) - (changeOf(a) || 0));
  const count = (verdict) => rows.filter((row) => row.verdict === verdict).length;
  const describe = (title, commit) => [element("dt", {}, title), element("dd", {}, commitLink(commit), ` ${commit.subject} `, element("span", { class: "muted small date" }, commit.date))];
  refill(byId("sides"), [...describe("Base", base), ...describe("Head", head)]);
  refill(byId("counts"), ORDER.filter((verdict) => verdict !== "one side" && count(verdict)).map((verdict) => badge(verdict, `${count(verdict)} ${verdict}`)));
  refill(byId("evidence"), [hasPair && switchChips("Evidence", "evidence", [["pair", "their own pair"], ["series", "all pairs together"]], bySeries ? "series" : "pair")]);
  byId("command").textContent = `kernelwatch compare ${base.short} ${head.short}`;
  byId("not-paired").hidden = bySeries || !rows.some(({ basis }) => basis === "series" || basis === "unpaired");
  drawRows(view, testbed, rows);
}

followView(drawComparison);
