// Numbers as formatting.py prints them. UNIT_STEPS is its table, set by the page.
"use strict";

const PAST_TIES = 1 + 2 ** -50;
const ROUNDS_TO_ONE = 0.9995;
const [EXACT_DIGITS, ROUNDED_DIGITS] = [12, 6];
const IN_FULL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 21 });

/** The [divisor, name] in which a value of `unit` reads best. */
function unitStep(value, unit) {
  if (!Object.hasOwn(UNIT_STEPS, unit)) return [1, unit === "unit" ? "" : unit];
  return UNIT_STEPS[unit].find(([size]) => Math.abs(value) >= ROUNDS_TO_ONE * size) ?? UNIT_STEPS[unit].at(-1);
}

function numberText(value) {
  if (value === 0) return "0";
  if (Math.abs(value) >= 99.95) return BigInt(Math.sign(value) * Math.floor(Math.abs(value) + 0.5)).toLocaleString("en-US");
  value *= PAST_TIES;
  return Math.abs(value.toPrecision(3)) >= 1e-4 ? value.toPrecision(3) : value.toExponential(2).replace(/-(\d)$/, "-0$1");
}

function exactText(value) {
  if (!Number.isInteger(value)) {
    const short = Number(value.toPrecision(EXACT_DIGITS));
    if (Math.abs(value - short) <= 1e-15 * Math.abs(value)) value = short;
    else if (Math.abs(value) >= 10 ** (ROUNDED_DIGITS - 1)) return numberText(value);
    else value = Number((value * PAST_TIES).toPrecision(ROUNDED_DIGITS));
  }
  if (value === 0) return "0";
  return Math.abs(value) >= 1e-6 && Math.abs(value) < 1e18 ? IN_FULL.format(value) : value.toExponential();
}

function valueText(value, unit) {
  if (!Number.isFinite(value)) return "";
  const [divisor, name] = unitStep(value, unit);
  return `${Object.hasOwn(UNIT_STEPS, unit) ? numberText(value / divisor) : exactText(value)} ${name}`.trim();
}

const factorText = (ratio) => (ratio >= 0.1 && ratio < 10 ? (ratio * PAST_TIES).toFixed(2) : numberText(ratio));
const WIDEST_TELLING_INTERVAL = 4;

/** The words and the interval that site/words.py gives a change. */
function changeWords({ ratio, low, high, unit, verdict }) {
  const [above, below] = unit === "seconds" ? ["slower", "faster"] : ["higher", "lower"];
  const isConfirmed = verdict === "slower" || verdict === "faster";
  if (!ratio) return ["", ""];
  const factor = ratio >= 1 ? `${factorText(ratio)}× ${above}` : `${factorText(1 / ratio)}× ${below}`;
  if (!(low < high)) return [verdict === "same" || ratio === 1 ? "no change" : `${isConfirmed ? "" : "perhaps "}${factor}`, ""];
  if (low <= 1 && 1 <= high && !isConfirmed) {
    return ["no clear change", high <= WIDEST_TELLING_INTERVAL * low ? `${factorText(1 / low)}× ${below} to ${factorText(high)}× ${above}` : ""];
  }
  return [factor, (ratio < 1 ? [1 / high, 1 / low] : [low, high]).map(factorText).join("–")];
}

const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
