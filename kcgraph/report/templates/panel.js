// What the map lights and the panel says, for each thing that can be chosen. Names reach the page only as text.
//
// A view has a title and content. It may have tests of what is lit (litKc, litEdge) and outlined (chosenKc,
// chosenEdge), and `groups`: sets of KCs to bring on screen, from the most complete to the least.

function element(name, attributes, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
// Ids often join their words with underscores, so a line may end at one.
const breakable = (text) => text.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]);
const edgeName = (edge) => `${kcs[edge.from].name} → ${kcs[edge.to].name}`;
const kcLink = (kc) => element("a", { href: "#map", "data-kc": kc }, ...breakable(kcs[kc].name));
const edgeLink = (edge, text, classes = "") => element("a", { href: "#map", "data-edge": edge.number, class: classes }, ...breakable(text));
const badge = (edge) => edgeLink(edge, edge.kind === "required" ? edge.kind : `${edge.kind} ${edge.confidence}%`, `badge ${edge.kind}`);
const button = (classes, text) => element("button", { class: `${classes} screen-only` }, text);
const hint = (text) => element("p", { class: "hint" }, text);
const sentences = (facts) => facts.map((fact) => element("p", {}, fact));
const list = (rows) => element("ul", {}, ...rows.map((row) => element("li", {}, ...row)));
const section = (title, rows) => (rows.length ? [element("h3", {}, title), list(rows)] : []);

const verdictOn = (edge) => verdicts.get(kcs[edge.from].id, kcs[edge.to].id);
const unreviewed = () => doubtful.filter((edge) => edge.shown && !verdictOn(edge));

function verdictButtons(edge) {
  const choices = Object.entries({ accept: "Accept", reject: "Reject", reverse: "Reverse" });
  const buttons = choices.map(([value, text]) => element("button", { value, "aria-pressed": verdictOn(edge) === value }, text));
  return element("span", { class: "verdict", role: "group", "aria-label": edgeName(edge), "data-verdict": edge.number }, ...buttons);
}

function overview() {
  const best = strongest.filter((edge) => edge.shown && edge.kind !== "guess").slice(0, 5);
  const touch = matchMedia("(pointer: coarse)").matches;
  return {
    title: "Reading the map",
    content: [
      byId("guide").content.cloneNode(true),
      ...reviewActions(),
      ...section("Strongest prerequisites", best.map((edge) => [edgeLink(edge, edgeName(edge)), badge(edge)])),
      hint(touch ? "Two fingers move and zoom the map." : "Drag to move. Keys: / finds, arrows move, Enter chooses, Esc clears, + − 0 zoom."),
    ],
  };
}

function reviewActions() {
  const left = unreviewed().length;
  const actions = [];
  if (left) actions.push(button("review", `Review ${counted(left, "arrow")}`));
  else if (edges.some((edge) => !edge.shown && !verdictOn(edge))) actions.push(button("review everything", "Review the arrows not shown"));
  if (verdicts.given.size) actions.push(button("download primary", "Download verdicts"));
  return actions.length ? [element("p", { class: "actions" }, ...actions)] : [];
}

function kcView(kc) {
  const [before, after] = [reach(kc, "to", "from"), reach(kc, "from", "to")];
  const side = (title, end, otherEnd, reached) => {
    const direct = edgesAt(kc, end);
    const further = reached.size - 1 - direct.length;
    const rows = direct.map((edge) => [kcLink(edge[otherEnd]), badge(edge)]);
    return [...section(title, rows), ...(further ? [hint(`Through these, ${counted(further, "more skill")}.`)] : [])];
  };
  const near = [...edgesAt(kc, "to"), ...edgesAt(kc, "from")].flatMap((edge) => [edge.from, edge.to]);
  return {
    title: kcs[kc].name,
    content: [
      ...sentences(kcs[kc].facts),
      ...side("Needs", "to", "from", before),
      ...side("Leads to", "from", "to", after),
      ...(near.length ? [] : [hint("No arrow in view touches it. That does not show that it stands alone.")]),
    ],
    litKc: (other) => before.has(other) || after.has(other),
    litEdge: (edge) => before.has(edge.to) || after.has(edge.from),
    chosenKc: (other) => other === kc,
    groups: [[...before, ...after], [kc, ...near], [kc]],
  };
}

// The edges in view that have a KC at one end: "to" for its prerequisites, "from" for its dependents.
const edgesAt = (kc, end) => kcs[kc][end].filter((edge) => edge.shown);

function reach(kc, end, otherEnd) {
  const found = new Set([kc]);
  for (const next of found) for (const edge of edgesAt(next, end)) found.add(edge[otherEnd]);
  return found;
}

function edgeView(edge, reviewing) {
  const source = ([name, words, added]) => [
    name,
    element("b", { class: words.split(" ").at(-1), title: `${added.toFixed(1)} in log odds` }, words),
  ];
  return {
    title: edgeName(edge),
    content: [
      element("p", {}, element("span", { class: `badge ${edge.kind}` }, edge.kind), " ", edge.grounds),
      element(
        "div",
        { class: "question screen-only" },
        element("b", {}, "Is the first needed for the second?"),
        element("p", { class: "actions" }, verdictButtons(edge), reviewing ? button("skip", "Skip") : ""),
        reviewing ? hint(`${unreviewed().length} left, the most doubtful first.`) : "",
      ),
      ...section("What each source says", edge.sources.map(source)),
      ...sentences(edge.facts),
      ...section("The two skills", [[kcLink(edge.from)], [kcLink(edge.to)]]),
    ],
    litKc: (kc) => kc === edge.from || kc === edge.to,
    litEdge: (other) => other === edge,
    chosenEdge: edge,
    groups: [[edge.from, edge.to], [edge.to]],
  };
}

function reviewedView() {
  const next = hint("Give the download to kcgraph learn --verdicts, and the next map will keep to it.");
  return { title: "The end of the arrows in view", content: [...reviewActions(), next] };
}

function searchView(text) {
  const plain = (words) => words.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
  const words = plain(text).split(/\s+/);
  const matches = [...kcs.keys()].filter((kc) => {
    const described = plain(`${kcs[kc].name} ${kcs[kc].id}`);
    return words.every((word) => described.includes(word));
  });
  matches.sort((a, b) => kcs[a].name.length - kcs[b].name.length);
  const found = new Set(matches);
  return {
    title: counted(matches.length, "matching skill"),
    content: [list(matches.map((kc) => [kcLink(kc)]))],
    litKc: (kc) => found.has(kc),
    litEdge: () => false,
    chosenKc: (kc) => found.has(kc),
    groups: matches.length ? [matches, matches.slice(0, 1)] : undefined,
  };
}
