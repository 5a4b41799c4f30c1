// Shared by the pages: elements, number formats, data files and the view kept in the URL.
// These are classic scripts, and data comes as scripts too, because file:// allows neither modules nor fetch.
"use strict";

const siteData = {};
const SCRIPT_URL = document.currentScript.src;

/** An element. Strings among the children become text nodes, never markup. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const byId = (id) => document.getElementById(id);

/** Replace the children of `parent`, leaving the keyboard focus on the control that had it. */
function refill(parent, children) {
  const focused = document.activeElement?.dataset.key;
  parent.replaceChildren(...children.filter(Boolean));
  if (focused) [...parent.querySelectorAll("[data-key]")].find((node) => node.dataset.key === focused)?.focus();
}

function loadData(name) {
  if (name in siteData) return Promise.resolve(siteData[name]);
  return new Promise((resolve, reject) => {
    const script = element("script", {
      src: new URL(`data/${name}.js${new URL(SCRIPT_URL).search}`, SCRIPT_URL),
      onload: () => resolve(siteData[name]),
      onerror: () => reject(new Error(`site/data/${name}.js did not load. Reload the page, or publish again.`)),
    });
    document.head.append(script);
  });
}

/** Base64 float32 numbers, cut into `count` equally long rows. NaN marks a missing value. */
function unpackRows(text, count) {
  const numbers = new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const length = numbers.length / count;
  return Array.from({ length: count }, (_, row) => numbers.subarray(row * length, (row + 1) * length));
}

/** The [divisor, name] in which a value of `unit` reads best. UNIT_STEPS is formatting.py's, set by the page. */
function unitStep(value, unit) {
  if (!Object.hasOwn(UNIT_STEPS, unit)) return [1, unit === "unit" ? "" : unit];
  return UNIT_STEPS[unit].find(([size]) => Math.abs(value) >= size) ?? UNIT_STEPS[unit].at(-1);
}

const WHOLE_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

function formatNumber(value) {
  if (value === 0) return "0";
  return Math.abs(value) >= 99.95 ? WHOLE_NUMBER.format(value) : value.toPrecision(3);
}

function formatValue(value, unit) {
  if (!Number.isFinite(value)) return "";
  const [divisor, name] = unitStep(value, unit);
  return `${formatNumber(value / divisor)} ${name}`.trim();
}

const currentView = () => new URLSearchParams(location.hash.slice(1));

/** Go to the current view with `changes`, each a value or a list of values; an empty list clears one. */
function changeView(changes) {
  const view = currentView();
  for (const [key, values] of Object.entries(changes)) {
    view.delete(key);
    for (const value of [values].flat()) view.append(key, value);
  }
  location.hash = view.toString();
}

/** Call `draw(view)` now and whenever the URL changes, one call at a time. What it throws is shown. */
function followView(draw) {
  let drawing = Promise.resolve();
  const redraw = () => {
    drawing = drawing.then(async () => {
      const hash = location.hash;
      let problem = "";
      await draw(currentView()).catch((error) => (problem = error.message));
      byId("problem").textContent = problem;
      byId("problem").hidden = !problem;
      byId("result").hidden = Boolean(problem);
      document.body.dataset.drawn = hash;
    });
  };
  addEventListener("hashchange", redraw);
  redraw();
}

/** A labelled row of toggle buttons; each choice is {label, pressed, disabled, pick}. */
function chipGroup(title, choices) {
  const chips = choices.map((choice, position) =>
    element("button", {
      type: "button",
      class: "chip",
      "aria-pressed": choice.pressed,
      "data-key": `${title}/${position}`,
      disabled: choice.disabled ? "" : undefined,
      onclick: choice.pick,
    }, choice.label));
  return element("fieldset", { class: "control" }, element("legend", {}, title), element("div", { class: "chips" }, chips));
}

/** A labelled list whose choice is kept under `key` in the URL; each option is [value, label]. */
function dropDown(title, key, options, chosen, pick = (value) => changeView({ [key]: value })) {
  const list = element("select", { "data-key": key, "aria-label": title, onchange: () => pick(list.value) });
  for (const [value, label] of options) list.append(new Option(label, value, false, value === chosen));
  return element("label", { class: "control wide" }, element("span", {}, title), list);
}

function commitLink(commit) {
  const url = siteData.catalog.commitUrl;
  return url ? element("a", { class: "hash", href: url + commit.hash }, commit.short) : element("span", { class: "hash" }, commit.short);
}

const badge = (kind, text = kind) => element("span", { class: `badge ${kind}` }, text);
const cell = (label, ...children) => element("td", { "data-label": label }, ...children);

function table(headings, rows) {
  const head = element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = element("tbody");
  for (const row of rows) body.append(row);
  return element("table", {}, element("thead", {}, head), body);
}

/** Keep the navigation links on the machine being looked at. */
function pointNavigationAt(testbed) {
  byId("to-overview").href = testbed.overviewPage;
  byId("to-pictures")?.setAttribute("href", testbed.picturesPage);
  byId("to-compare").href = `compare.html#${new URLSearchParams({ machine: testbed.label })}`;
}

// The link would otherwise replace the view that the URL holds.
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  byId("content").focus();
};
