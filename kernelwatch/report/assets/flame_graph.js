"use strict";

const ROW_PIXELS = 22;
const NARROWEST = 0.0005; // of the graph's width
const [graph, search, widths, reset, matches, details, data] =
  ["graph", "search", "widths", "reset", "matches", "details", "data"].map((id) => document.getElementById(id));
const { stacks, units } = JSON.parse(data.textContent);

const nodes = [];
function newNode(name, parent) {
  nodes.push({ name, parent, children: new Map(), base: 0, head: 0, ownGrowth: 0 });
  return nodes.at(-1);
}

const root = newNode("(the whole call)", null);
for (const [frames, base, head] of stacks) {
  let node = root;
  for (const name of frames) {
    if (!node.children.has(name)) node.children.set(name, newNode(name, node));
    node = node.children.get(name);
  }
  node.ownGrowth += head - base;
  for (; node; node = node.parent) {
    node.base += base;
    node.head += head;
  }
}
// Noise stays pale even where nothing else has changed.
const fullColour = nodes.reduce((most, node) => Math.max(most, Math.abs(node.ownGrowth)), root.base / 10) || 1;
let zoomed = root;

function seconds(value) {
  const [divisor, unit] = units.find(([least]) => Math.abs(value) >= least) ?? units.at(-1);
  return value ? `${Number((value / divisor).toPrecision(3))} ${unit}` : "0";
}

const signed = (value) => (value > 0 ? "+" : "") + seconds(value);
const times = ({ base, head }) => `${seconds(base)} → ${seconds(head)} (${signed(head - base)})`;
const describe = (node) => `${node.name}\n${times(node)} with what it calls; its own time ${signed(node.ownGrowth)}`;
const size = (node) => (widths.value === "both" ? node.base + node.head : node[widths.value]);
const isMatch = (node) => search.value !== "" && node.name.toLowerCase().includes(search.value.toLowerCase());

function addFrame(node, depth, left, width) {
  const frame = document.createElement("button");
  frame.className = isMatch(node) ? "frame match" : "frame";
  frame.textContent = node.name;
  frame.title = describe(node);
  const colour = `var(${node.ownGrowth > 0 ? "--grew" : "--shrank"}) ${(100 * Math.abs(node.ownGrowth)) / fullColour}%`;
  Object.assign(frame.style, {
    top: `${depth * ROW_PIXELS}px`,
    left: `${100 * left}%`,
    width: `${100 * width}%`,
    background: `color-mix(in srgb, ${colour}, var(--plain))`,
  });
  frame.onclick = () => zoom(node);
  frame.onmouseenter = frame.onfocus = () => (details.textContent = frame.title);
  graph.append(frame);
  if (node === zoomed) zoomed.frame = frame;
}

// Returns the number of rows down to its deepest frame.
function addTree(node, depth, left, width) {
  addFrame(node, depth, left, width);
  let rows = depth + 1;
  for (const child of node.children.values()) {
    const share = size(child) / size(zoomed);
    if (share >= NARROWEST) rows = Math.max(rows, addTree(child, depth + 1, left, share));
    left += share;
  }
  return rows;
}

// A match under another match is counted once.
function matchedTime(node) {
  if (isMatch(node)) return node;
  const parts = [...node.children.values()].map(matchedTime);
  const total = (side) => parts.reduce((sum, part) => sum + part[side], 0);
  return { base: total("base"), head: total("head") };
}

function draw() {
  graph.replaceChildren();
  const callers = [];
  for (let node = zoomed.parent; node; node = node.parent) callers.unshift(node);
  callers.forEach((node, depth) => addFrame(node, depth, 0, 1));
  graph.style.height = `${addTree(zoomed, callers.length, 0, 1) * ROW_PIXELS}px`;
  graph.classList.toggle("searching", search.value !== "");
  reset.disabled = zoomed === root;
  const found = nodes.some(isMatch) ? `Matches: ${times(matchedTime(root))}` : "No match";
  matches.textContent = search.value && found;
}

function zoom(node) {
  zoomed = node;
  draw();
  zoomed.frame.focus({ preventScroll: true });
}

search.oninput = widths.onchange = draw;
reset.onclick = () => zoom(root);
document.onkeydown = (event) => event.key === "Escape" && event.target !== search && zoom(root);
draw();
