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

function ratioText(ratio) {
  if (!Number.isFinite(ratio)) return "";
  return ratio >= 0.1 && ratio < 10 ? (ratio * PAST_TIES).toFixed(3) : numberText(ratio);
}

// Empty where it says nothing, as in report/wording.py.
const WIDEST_INTERVAL = 4;
const intervalText = ({ low, high }) => (!(low > 0) || (low < 1 && 1 < high && high > WIDEST_INTERVAL * low) ? "" : `${ratioText(low)}–${ratioText(high)}`);

const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
