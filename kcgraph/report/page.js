// Search, filters, focus and the panel of details. Names reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { kcs, edges, strongest, start } = JSON.parse(byId("graph").textContent);
const kcShapes = [...document.querySelectorAll("#viewport .kc")];
const edgeShapes = [...document.querySelectorAll("#viewport .edge")];
const boxes = kcShapes.map((shape) => {
  const { e: x, f: y } = shape.transform.baseVal[0].matrix;
  const box = shape.querySelector(".box");
  return { x, y, width: box.width.baseVal.value, height: box.height.baseVal.value, colour: box.getAttribute("stroke") };
});
const viewport = new Viewport(byId("viewport"), byId("minimap"), boxes);
let redraw = showOverview;

function element(name, attributes, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const edgeName = (edge) => `${kcs[edge.from].name} → ${kcs[edge.to].name}`;
const kcLink = (kc) => element("a", { href: "#map", "data-kc": kc }, kcs[kc].name);
const edgeLink = (edge, text, classes = "") =>
  element("a", { href: "#map", "data-edge": edge.number, class: classes, title: "Show the evidence" }, text);
const badge = (edge) => edgeLink(edge, edge.status, `badge ${edge.status}`);
const hint = (text) => element("p", { class: "hint" }, text);
const sentences = (facts) => facts.map((fact) => element("p", {}, fact));
const list = (rows) => element("ul", {}, ...rows.map((row) => element("li", {}, ...row)));
const section = (title, rows) => (rows.length ? [element("h3", {}, title), list(rows)] : []);

function fillPanel(title, ...content) {
  const back = redraw === showOverview ? [] : [element("button", { class: "back" }, "Show all (Esc)")];
  const hadFocus = byId("panel").contains(document.activeElement);
  const heading = element("h2", { tabindex: -1 }, title);
  byId("panel").replaceChildren(...back, heading, ...content);
  byId("panel").scrollTop = 0;
  if (hadFocus) heading.focus({ preventScroll: true });
}

// Fade what is not `lit`, and outline what is `chosen`. Both are tests of a KC's number or of an edge.
function highlight({ litKc = () => true, litEdge = () => true, chosenKc = () => false, chosenEdge }) {
  kcShapes.forEach((shape, kc) => {
    boxes[kc].faded = shape.classList.toggle("faded", !litKc(kc));
    shape.classList.toggle("chosen", chosenKc(kc));
  });
  for (const edge of edges) {
    edgeShapes[edge.number].classList.toggle("faded", !litEdge(edge));
    edgeShapes[edge.number].classList.toggle("chosen", edge === chosenEdge);
  }
  viewport.drawMinimap();
}

// The edges in view that have a KC at one end: "to" for its prerequisites, "from" for its dependents.
const edgesAt = (kc, end) => kcs[kc][end].filter((edge) => edge.shown);

function reach(kc, end, otherEnd) {
  const found = new Set([kc]);
  for (const next of found) for (const edge of edgesAt(next, end)) found.add(edge[otherEnd]);
  return found;
}

function showOverview() {
  redraw = showOverview;
  highlight({});
  const rows = strongest.filter((number) => edges[number].shown).map((number) => edges[number]);
  fillPanel(
    "Reading the map",
    ...sentences([
      "An arrow runs from a prerequisite to the KC that builds on it.",
      "Click a KC to see all that it needs and leads to. Click an arrow to see its evidence.",
    ]),
    ...section("Strongest edges", rows.map((edge) => [edgeLink(edge, edgeName(edge)), badge(edge)])),
    element("h3", {}, "Keys"),
    hint("Tab to the map. Arrow keys move, Enter chooses, Esc clears. + and − zoom, as does Ctrl with the wheel; 0 fits all."),
  );
}

function showKc(kc) {
  redraw = () => showKc(kc);
  const [before, after] = [reach(kc, "to", "from"), reach(kc, "from", "to")];
  highlight({
    litKc: (other) => before.has(other) || after.has(other),
    litEdge: (edge) => before.has(edge.to) || after.has(edge.from),
    chosenKc: (other) => other === kc,
  });
  const [needs, leads] = [edgesAt(kc, "to"), edgesAt(kc, "from")];
  fillPanel(
    kcs[kc].name,
    ...sentences(kcs[kc].facts),
    ...section(`Needs (${before.size - 1} in all)`, needs.map((edge) => [kcLink(edge.from), badge(edge)])),
    ...section(`Leads to (${after.size - 1} in all)`, leads.map((edge) => [kcLink(edge.to), badge(edge)])),
    ...(needs.length + leads.length ? [] : [hint("No edge in view touches it.")]),
  );
  const near = [kc, ...needs.map((edge) => edge.from), ...leads.map((edge) => edge.to)];
  return [[...before, ...after], near, [kc]];
}

function showEdge(edge) {
  redraw = () => showEdge(edge);
  const isEnd = (kc) => kc === edge.from || kc === edge.to;
  highlight({ litKc: isEnd, litEdge: (other) => other === edge, chosenEdge: edge });
  fillPanel(
    edgeName(edge),
    element("span", { class: `badge ${edge.status}` }, edge.status),
    ...sentences(edge.facts),
    ...section("Its two ends", [[kcLink(edge.from)], [kcLink(edge.to)]]),
  );
  return [[edge.from, edge.to], [edge.to]];
}

function showMatches() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
  const wanted = plain(byId("search").value).trim();
  if (!wanted) return showOverview();
  redraw = showMatches;
  const matches = [...kcs.keys()].filter((kc) => [kcs[kc].name, kcs[kc].id].some((text) => plain(text).includes(wanted)));
  matches.sort((a, b) => kcs[a].name.length - kcs[b].name.length);
  const isMatch = (kc) => matches.includes(kc);
  highlight({ litKc: isMatch, litEdge: () => false, chosenKc: isMatch });
  fillPanel(`${matches.length} matching KC${matches.length === 1 ? "" : "s"}`, list(matches.map((kc) => [kcLink(kc)])));
  return matches.length ? [matches, matches.slice(0, 1)] : undefined;
}

// Bring into view the first of these groups of KCs that can be read.
function goTo(groups) {
  if (groups) viewport.show(viewport.whole, ...groups.map((group) => viewport.around(group)));
}

function applyFilters() {
  const least = byId("confidence").valueAsNumber;
  for (const edge of edges) {
    edge.shown = edge.confidence >= least / 100 && (edge.status !== "suggested" || byId("suggested").checked);
    edgeShapes[edge.number].classList.toggle("filtered", !edge.shown);
  }
  byId("confidence-value").value = `${least}%`;
  byId("shown").value = `${edges.filter((edge) => edge.shown).length} of ${edges.length} edges`;
  redraw();
}

function clear() {
  byId("search").value = "";
  showOverview();
}

// One KC at a time is a stop for the Tab key.
function makeTabStop(kc) {
  kcShapes.forEach((shape, other) => (shape.tabIndex = other === kc ? 0 : -1));
}

function moveFocus(kc, [dx, dy]) {
  const distances = boxes.map((box) => {
    const [x, y] = [box.x - boxes[kc].x, box.y - boxes[kc].y];
    const ahead = x * dx + y * dy;
    return ahead > 1 ? ahead + 2 * Math.abs(x * dy + y * dx) : Infinity;
  });
  const least = Math.min(...distances);
  if (least === Infinity) return;
  makeTabStop(distances.indexOf(least));
  kcShapes[distances.indexOf(least)].focus();
}

function onClick({ target }) {
  const { kc, edge } = target.closest("[data-kc], [data-edge]")?.dataset ?? {};
  const onMap = byId("viewport").contains(target);
  if (kc !== undefined) {
    makeTabStop(Number(kc));
    goTo(showKc(Number(kc)));
  } else if (edge !== undefined) {
    const groups = showEdge(edges[edge]);
    if (!onMap) goTo(groups);
  } else if (target.matches(".back, .paper")) clear();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const kc = kcShapes.indexOf(event.target);
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const button = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-fit" }[event.key];
  if (event.key === "Escape") clear();
  else if (event.target === byId("search")) {
    if (event.key !== "Enter" || redraw !== showMatches) return;
    byId("panel").querySelector("[data-kc]")?.click();
  } else if (event.key === "/") byId("search").focus();
  else if (button) byId(button).click();
  else if (kc >= 0 && step) moveFocus(kc, step);
  else if (kc >= 0 && ["Enter", " "].includes(event.key)) onClick(event);
  else return;
  event.preventDefault();
}

kcs.forEach((kc, number) => {
  Object.assign(kc, { to: [], from: [] });
  kcShapes[number].dataset.kc = number;
  kcShapes[number].setAttribute("role", "button");
});
edges.forEach((edge, number) => {
  edge.number = number;
  edgeShapes[number].dataset.edge = number;
  kcs[edge.to].to.push(edge);
  kcs[edge.from].from.push(edge);
  // A thin line is hard to hit, so a wide unseen copy takes the clicks.
  const target = edgeShapes[number].querySelector(".line").cloneNode();
  target.setAttribute("class", "target");
  target.removeAttribute("stroke-dasharray");
  edgeShapes[number].append(target);
});
document.addEventListener("click", (event) => {
  // Links below the map scroll up to it. Those beside it have no need to.
  if (event.target.closest("#panel a")) event.preventDefault();
  onClick(event);
});
document.addEventListener("keydown", onKey);
byId("search").addEventListener("input", () => goTo(showMatches()));
byId("confidence").addEventListener("input", applyFilters);
byId("suggested").addEventListener("input", applyFilters);
byId("suggested").parentElement.hidden = !edges.some((edge) => edge.status === "suggested");
byId("zoom-in").addEventListener("click", () => viewport.zoom(1.3));
byId("zoom-out").addEventListener("click", () => viewport.zoom(1 / 1.3));
byId("zoom-fit").addEventListener("click", () => viewport.fit());
makeTabStop(start[0] ?? 0);
applyFilters();
goTo([[start[0] ?? 0]]);
