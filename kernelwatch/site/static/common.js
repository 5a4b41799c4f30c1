// Shared by the pages: elements, data files and the view kept in the URL.
// These are classic scripts, and data comes as scripts too, because file:// allows neither modules nor fetch.
"use strict";

// asv's feed and older bookmarks address asv's own pages through index.html: as a path, or as a dotted name
// with a query or no `=`. Our own views are all `key=value`.
if (/^#(\/|[^=]*\?|[^=]*\.[^=]*$)/.test(location.hash)) location.replace(`asv.html${location.hash}`);

const siteData = {};
const SCRIPT_URL = document.currentScript.src;

/** An element. Strings among the children become text nodes, never markup. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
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

/** Base64 numbers, cut into `count` equally long rows. NaN marks a missing value. */
function unpackRows(text, count, Kind = Float64Array) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const numbers = new Kind(bytes.buffer);
  const length = numbers.length / count;
  return Array.from({ length: count }, (_, row) => numbers.subarray(row * length, (row + 1) * length));
}

const currentView = () => new URLSearchParams(location.hash.slice(1));

/** The current view with `changes`, each a value or a list of values; an empty list clears one. */
function viewWith(changes) {
  const view = currentView();
  for (const [key, values] of Object.entries(changes)) {
    view.delete(key);
    for (const value of [values].flat()) view.append(key, value);
  }
  return `#${view}`;
}

function changeView(changes) {
  location.hash = viewWith(changes);
}

/** For a change that is on the page already. */
function noteView(changes) {
  history.replaceState(null, "", viewWith(changes));
  document.body.dataset.drawn = location.hash;
}

/** The testbeds that a view asks for. A branch or an environment that is gone gives way to the first there is. */
function testbedsIn(view) {
  let found = siteData.catalog.testbeds;
  for (const key of ["machine", "environment", "branch"].filter((name) => view.has(name))) {
    const kept = found.filter((testbed) => view.getAll(key).some((value) => value === testbed.view[key] || value === testbed.label));
    if (!kept.length && key === "machine") throw new Error(`This site has no results from a machine named ${view.get(key)}.`);
    found = kept.length ? kept : found.filter((testbed) => testbed.view[key] === found[0].view[key]);
  }
  return found;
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

function switchChips(title, key, options, chosen, more = {}) {
  return chipGroup(title, options.map(([value, label]) => ({ label, pressed: value === chosen, pick: () => changeView({ ...more, [key]: value }) })));
}

/** A labelled list; each option is [value, label], and may name its group third. */
function dropDown(title, key, options, chosen, pick) {
  const list = element("select", { "data-key": key, "aria-label": title, onchange: () => pick(list.value) });
  for (const [value, label, group] of options) {
    if (group && list.lastChild?.label !== group) list.append(element("optgroup", { label: group }));
    (group ? list.lastChild : list).append(new Option(label, value, false, value === chosen));
  }
  return element("label", { class: "control wide" }, element("span", {}, title), list);
}

function commitLink(commit) {
  const url = siteData.catalog.commitUrl;
  return url ? element("a", { class: "hash", href: url + commit.hash }, commit.short) : element("span", { class: "hash" }, commit.short);
}

const badge = (kind, text = kind) => element("span", { class: `badge ${kind}` }, text);

/** Keep the navigation links on the machine being looked at. */
function pointNavigationAt(testbed) {
  byId("to-overview").href = testbed.overviewPage;
  byId("to-front").href = testbed === siteData.catalog.testbeds[0] ? "index.html" : testbed.overviewPage;
  byId("to-history").href = testbed.historyPage;
  byId("to-pictures")?.setAttribute("href", testbed.picturesPage);
  byId("to-compare").href = `compare.html#${new URLSearchParams(testbed.view)}`;
}

// The link would otherwise replace the view that the URL holds.
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  byId("content").focus();
};
