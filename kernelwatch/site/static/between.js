// What is stored about two commits, case by case: the same answers as store/between.py gives the terminal.
"use strict";

const STORED = siteData.cases;

async function loadRow(ledger, row) {
  const { commitsPerFile } = siteData.catalog;
  return (await loadData(`commits-${ledger}-${Math.floor(row / commitsPerFile)}`))[row % commitsPerFile];
}

async function loadCommit(ledger, row) {
  const stored = await loadRow(ledger, row);
  const [measured, level, change] = unpackRows(stored.numbers, 3);
  const problems = new Map(stored.problems.flatMap(([columns, asBase, asHead]) => columns.map((at) => [at, { asBase, asHead }])));
  const [chains] = unpackRows(stored.chains, 1, Float32Array);
  return { row, measured, level, change, chains, problems, pairs: stored.pairs, edited: new Set(stored.edited) };
}

/** Half the width of each case's interval, by the walk of `Network.variance_between`. */
async function marginsBetween(ledger, base, head) {
  const total = new Float64Array(STORED.cases.length);
  const parts = new Map([[base, total.map(() => -1)], [head, total.map(() => 1)]]);
  while (parts.size) {
    const open = await Promise.all([...parts.keys()].map(async (row) => ({ row, ...(await loadRow(ledger, row)) })));
    const { row, neighbours, network } = open.reduce((a, b) => (a.rank < b.rank ? a : b));
    const [variance, ...shares] = unpackRows(network, neighbours.length + 1);
    const part = parts.get(row);
    parts.delete(row);
    part.forEach((value, at) => (total[at] += value * value * variance[at]));
    neighbours.forEach((other, k) => parts.set(other, part.map((value, at) => (parts.get(other)?.[at] ?? 0) + value * shares[k][at])));
  }
  const [widening] = unpackRows(STORED.widening[ledger], 1);
  return total.map((variance, at) => widening[at] * Math.sqrt(variance));
}

const marked = (reason, isEdited) => [reason, isEdited && STORED.reasons.edited].filter(Boolean).join("; ");

/** A function from a case to its row in a stored pair, if the pair covers it. */
function pairReader(pair, isReversed) {
  if (!pair) return () => undefined;
  const [ratio, low, high, before, after] = unpackRows(pair.numbers, 5);
  const edited = new Set(pair.edited);
  return (at) => {
    const code = pair.verdicts[at];
    const verdict = STORED.verdicts[isReversed ? STORED.reversed[code] : code];
    const figures = isReversed
      ? { ratio: 1 / ratio[at], low: 1 / high[at], high: 1 / low[at], before: after[at], after: before[at] }
      : { ratio: ratio[at], low: low[at], high: high[at], before: before[at], after: after[at], cause: pair.causes[at] };
    return verdict ? { verdict, ...figures, basis: "pair", reason: marked(pair.reasons[pair.reasonOf[at] ?? 0], edited.has(at)) } : undefined;
  };
}

/** As `Rule.verdict_on`. */
function seriesVerdict(worsening, margin, threshold) {
  const [size, least] = [Math.abs(worsening), Math.log1p(threshold)];
  if (size > Math.max(margin, least)) return worsening > 0 ? "slower" : "faster";
  return size <= least && size + margin <= Math.log1p(STORED.sameWithinThresholds * threshold) ? "same" : "inconclusive";
}

function withoutPair(base, head, at, margin) {
  const [before, after] = [base.measured[at], head.measured[at]];
  const [baseProblem, headProblem] = [base.problems.get(at), head.problems.get(at)];
  // Each problem comes with its verdict and reason, as the base's and as the head's.
  const [verdict, reason] = (headProblem && (headProblem.asHead[0] === "failed" || !Number.isNaN(before)) && headProblem.asHead)
    || (baseProblem && !Number.isNaN(after) && baseProblem.asBase) || [];
  if (verdict) return { verdict, before, after, reason };
  if (base.chains[at] === head.chains[at] && base.chains[at] >= 0) {
    const { threshold, higherIsBetter } = STORED.cases[at];
    const change = head.change[at] - base.change[at];
    return {
      verdict: seriesVerdict(higherIsBetter ? -change : change, margin, threshold),
      ratio: Math.exp(change),
      ...(margin < STORED.widestInterval && { low: Math.exp(change - margin), high: Math.exp(change + margin) }),
      ...(Number.isNaN(base.level[at]) ? { before, after } : { before: base.level[at], after: head.level[at] }),
      basis: "series",
      reason: STORED.reasons.chained,
    };
  }
  if (Number.isNaN(before) && Number.isNaN(after)) return undefined;
  if (Number.isNaN(before) || Number.isNaN(after)) return { verdict: "one side", before, after };
  const ratio = Math.min(before, after) > 0 ? after / before : NaN;
  return { verdict: "inconclusive", ratio, before, after, basis: "unpaired", reason: STORED.reasons.unpaired };
}

/** The cases' rows, and whether the two commits have a pair of their own. `bySeries` passes over that pair. */
async function judgeBetween(ledger, baseRow, headRow, bySeries) {
  const [base, head] = await Promise.all([baseRow, headRow].map((row) => loadCommit(ledger, row)));
  const margins = await marginsBetween(ledger, baseRow, headRow);
  const pairs = [head.pairs[base.row], base.pairs[head.row]];
  const [forward, backward] = pairs.map((pair, isReversed) => pairReader(!bySeries && pair, isReversed));
  const rows = STORED.cases.map((entry, at) => {
    const paired = forward(at) ?? backward(at);
    const found = paired ?? withoutPair(base, head, at, margins[at]);
    if (found && !paired) found.reason = marked(found.reason, base.edited.has(at) || head.edited.has(at));
    return { ...entry, ...found };
  });
  return { rows: rows.filter(({ verdict }) => verdict && verdict !== "skipped"), hasPair: pairs.some(Boolean) };
}
