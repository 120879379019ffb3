// The page follows its address, so that reload, Back and a bookmark all keep what was chosen. After the "#" stand
// the filters (least, supported) and the choice (skill; from and to; find; review).
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const NO_CHOICE = { skill: "", from: "", to: "", find: "", review: "" };
const LIKELY = 50;

const data = JSON.parse(byId("graph").textContent);
const kcs = data.kcs.map((kc) => ({ ...kc, from: [], to: [] }));
const edges = data.edges.map((edge, number) => ({ ...edge, number }));
for (const edge of edges) for (const end of ["from", "to"]) kcs[edge[end]][end].push(edge);
const [strongest, doubtful] = [data.strongest, data.doubtful].map((order) => order.map((number) => edges[number]));
const positions = new Map(kcs.map((kc, position) => [kc.id, position]));
const verdicts = new Verdicts(data.settled, positions);
const viewport = new Viewport(byId("viewport"), byId("minimap"));

// Guesses would scatter the likely edges, so each set has a layout of its own.
const likelyMap = prepared(byId("viewport").firstElementChild, edges.filter((edge) => edge.kind !== "guess"));
const withGuesses = byId("whole-map").content.firstElementChild;
const wholeMap = withGuesses ? prepared(document.adoptNode(withGuesses), edges) : likelyMap;
let view, opener;

function prepared(svg, drawn) {
  all(".kc", svg).forEach((shape, kc) => {
    shape.dataset.kc = kc;
    shape.setAttribute("role", "button");
  });
  all(".edge", svg).forEach((shape, place) => {
    shape.dataset.edge = drawn[place].number;
    // A thin line is hard to hit, so a wide unseen copy takes the clicks.
    const target = shape.appendChild(shape.querySelector(".line").cloneNode());
    target.setAttribute("class", "target");
  });
  return svg;
}

function go(changes, method = "pushState") {
  const url = new URL(location);
  url.hash = new URLSearchParams(Object.entries({ ...address(), ...changes }).filter(([, value]) => value !== ""));
  if (url.href !== location.href) history[method](null, "", url);
  render();
}

function render() {
  const state = address();
  byId("confidence").value = state.least ?? LIKELY;
  const least = byId("confidence").valueAsNumber;
  applyFilters(least, Boolean(state.supported));
  const map = least < LIKELY ? wholeMap : likelyMap;
  const changed = map !== viewport.svg;
  if (changed) viewport.load(map);
  const chosen = chosenView(state);
  view = chosen ?? overview();
  fillPanel(Boolean(chosen));
  paint();
  if (byId("search").value !== (state.find ?? "")) byId("search").value = state.find ?? "";
  if (changed) viewport.frame(viewport.whole, ...(view.groups ?? openingGroups()).map((group) => viewport.around(group)));
}

const isLinked = (kc) => edgesAt(kc, "to").length + edgesAt(kc, "from").length > 0;
const openingGroups = () => (isLinked(data.start) ? [[...kcs.keys()].filter(isLinked), [data.start]] : [[0]]);

function applyFilters(least, onlySupported) {
  byId("confidence-value").value = `${least}%`;
  byId("guesses").checked = least < LIKELY;
  document.body.classList.toggle("with-guesses", least < LIKELY);
  byId("supported").checked = onlySupported;
  for (const edge of edges) edge.shown = edge.confidence >= least && !(onlySupported && edge.status === "suggested");
  for (const row of all("[data-row]")) row.hidden = !edges[row.dataset.row].shown;
  const setting = `${Math.max(least, LIKELY)}${onlySupported ? "+" : ""}`;
  for (const advice of all(".advice")) advice.hidden = !advice.dataset.filters.split(" ").includes(setting);
  const filter = `confidence at least ${least}%${onlySupported ? ", and supported or required" : ""}`;
  const count = `${edges.filter((edge) => edge.shown).length.toLocaleString("en")} of ${counted(edges.length, "arrow")}`;
  for (const line of all(".shown")) line.textContent = edges.length ? `Showing ${count}: ${filter}.` : "";
}

function chosenView({ skill, from, to, find, review }) {
  const edge = kcs[positions.get(from)]?.from.find((edge) => edge.shown && kcs[edge.to].id === to);
  if (edge) return edgeView(edge, review);
  if (positions.has(skill)) return kcView(positions.get(skill));
  if (find?.trim()) return searchView(find);
  if (review) return reviewedView();
}

function fillPanel(isChosen) {
  const panel = byId("panel");
  const hadFocus = panel.contains(document.activeElement);
  const heading = element("h2", { tabindex: -1 }, ...breakable(view.title));
  panel.replaceChildren(element("header", {}, heading, isChosen ? button("back", "Close") : ""), ...view.content);
  panel.classList.toggle("open", isChosen);
  panel.scrollTop = 0;
  if (hadFocus) heading.focus({ preventScroll: true });
}

function paint() {
  const { litKc = () => true, litEdge = () => true, chosenKc = () => false, chosenEdge } = view;
  const tabStop = positions.get(address().skill) ?? data.start;
  viewport.boxes.forEach(({ shape }, kc) => {
    shape.classList.toggle("faded", !litKc(kc));
    shape.classList.toggle("chosen", chosenKc(kc));
    shape.tabIndex = kc === tabStop ? 0 : -1;
  });
  for (const shape of all(".edge", viewport.svg)) {
    const edge = edges[shape.dataset.edge];
    shape.classList.toggle("filtered", !edge.shown);
    shape.classList.toggle("faded", !litEdge(edge));
    shape.classList.toggle("chosen", edge === chosenEdge);
    shape.dataset.marked = edge.kind === "required" && verdictOn(edge) === "accept" ? "" : (verdictOn(edge) ?? "");
  }
  for (const download of all(".download")) download.disabled = !verdicts.rows.size;
  viewport.drawMinimap();
}

function reveal() {
  if (view.groups) viewport.reveal(viewport.whole, ...view.groups.map((group) => viewport.around(group)));
}

const edgeChoice = (edge) => ({ ...NO_CHOICE, from: kcs[edge.from].id, to: kcs[edge.to].id });

// A click on the map leaves the map as it is. A link elsewhere brings its subject on screen, and the focus with it.
function choose(source) {
  const { kc, edge } = source.dataset;
  const [onMap, inPanel] = [viewport.svg.contains(source), byId("panel").contains(source)];
  if (!inPanel) opener = source;
  go(kc ? { ...NO_CHOICE, skill: kcs[kc].id } : edgeChoice(edges[edge]));
  showPanel(onMap);
}

function showPanel(keepMap) {
  // On a phone the panel covers the lower half of the screen, and the map takes the upper.
  if (getComputedStyle(byId("panel")).position === "fixed") byId("viewport").scrollIntoView();
  else if (!keepMap) byId("map").scrollIntoView({ block: "nearest" });
  if (keepMap) return;
  reveal();
  byId("panel").querySelector("h2").focus({ preventScroll: true });
}

function close() {
  const hadFocus = byId("panel").contains(document.activeElement);
  go(NO_CHOICE);
  if (hadFocus) opener?.focus();
  opener = undefined;
}

function reviewNext(after) {
  const later = new Set(doubtful.slice(doubtful.indexOf(after) + 1));
  const next = unreviewed().find((edge) => later.has(edge));
  go({ ...(next ? edgeChoice(next) : NO_CHOICE), review: 1 });
  showPanel();
}

// Pressing a verdict again withdraws it. A double-click counts once.
function judge(pressed, clicks) {
  if (clicks > 1) return;
  const edge = edges[pressed.parentElement.dataset.verdict];
  const verdict = verdictOn(edge) === pressed.value ? "" : pressed.value;
  verdicts.set(kcs[edge.from].id, kcs[edge.to].id, verdict);
  for (const choice of all(`[data-verdict="${edge.number}"] button`)) choice.setAttribute("aria-pressed", choice.value === verdict);
  if (verdict && address().review && byId("panel").contains(pressed)) reviewNext(edge);
  else render();
}

function moveFocus(from, [dx, dy]) {
  const here = viewport.boxes[from.dataset.kc];
  const distances = viewport.boxes.map((box) => {
    const [x, y] = [box.x - here.x, box.y - here.y];
    const ahead = x * dx + y * dy;
    return ahead > 1 ? ahead + 2 * Math.abs(x * dy + y * dx) : Infinity;
  });
  const least = Math.min(...distances);
  if (least < Infinity) viewport.boxes[distances.indexOf(least)].shape.focus();
}

// The first selector that a click falls in decides what it does.
const CLICKS = {
  "[data-kc], [data-edge]": choose,
  ".verdict button": judge,
  ".back, .paper": close,
  ".everything": () => {
    go({ least: 0, supported: "" });
    reviewNext();
  },
  "button.show-guesses, .show-guesses button": () => go({ least: 0 }),
  ".review": () => reviewNext(),
  ".skip": () => reviewNext(view.chosenEdge),
  ".download": () => verdicts.download(),
  "#zoom-in": () => viewport.zoom(1.3),
  "#zoom-out": () => viewport.zoom(1 / 1.3),
  "#zoom-fit": () => viewport.fit(),
};

function onClick(event) {
  const selector = Object.keys(CLICKS).find((selector) => event.target.closest(selector));
  if (!selector) return;
  event.preventDefault();
  if (event.detail < 2 || !viewport.svg.contains(event.target)) CLICKS[selector](event.target.closest(selector), event.detail);
  else if (view.groups) viewport.frame(...view.groups.map((group) => viewport.around(group)));
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  const zoom = { "+": "#zoom-in", "=": "#zoom-in", "-": "#zoom-out", 0: "#zoom-fit" }[key];
  if (key === "Escape") close();
  else if (target === byId("search")) {
    if (key !== "Enter" || !target.value) return;
    byId("panel").querySelector("[data-kc]")?.click();
  } else if (key === "/") byId("search").focus();
  else if (zoom) CLICKS[zoom]();
  else if (target.matches(".kc") && step) moveFocus(target, step);
  else if (target.matches(".kc") && ["Enter", " "].includes(key)) choose(target);
  else return;
  event.preventDefault();
}

// Paper shows what is lit. The table of skills has those that a large map does not link.
function preparePrint() {
  byId("sheets").replaceChildren();
  const lit = [...kcs.keys()].filter(view.litKc ?? (() => true));
  const linked = lit.filter(isLinked);
  let sheets = viewport.sheets(lit.length ? lit : [...kcs.keys()]);
  if (sheets.length > 1 && linked.length && !view.litKc) sheets = viewport.sheets(linked);
  const figures = sheets.map(({ svg, row, column }, place) => {
    const caption = `Part ${place + 1} of ${sheets.length}: row ${row + 1}, column ${column + 1}. The parts overlap.`;
    return element("figure", {}, svg, ...(sheets.length > 1 ? [hint(caption)] : []));
  });
  byId("sheets").replaceChildren(...figures);
}

for (const row of all("[data-row]")) row.lastElementChild.append(verdictButtons(edges[row.dataset.row]));
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
byId("search").addEventListener("input", ({ target }) => {
  go({ ...NO_CHOICE, find: target.value }, address().find ? "replaceState" : "pushState");
  reveal();
});
byId("confidence").addEventListener("input", ({ target }) => go({ least: target.value }, "replaceState"));
byId("guesses").addEventListener("input", ({ target }) => go({ least: target.checked ? 0 : "" }));
byId("supported").addEventListener("input", ({ target }) => go({ supported: target.checked ? 1 : "" }));
addEventListener("popstate", () => {
  render();
  reveal();
});
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", () => byId("sheets").replaceChildren());
render();
