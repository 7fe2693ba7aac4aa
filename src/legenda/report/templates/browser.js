// The test-image browser. Text reaches the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("browser-data").textContent);
const PAGE = 8;
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const chosen = (id) => byId(id).selectedIndex;
// The first choice is "All systems".
const chosenSystems = () => (chosen("system") ? [data.systems[chosen("system") - 1]] : data.systems);
let found = [];
let start = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scoreTable(image, systems) {
  const cell = (tag, text) => element(tag, { className: "n" }, text);
  const head = [element("th", {}, "System"), element("th", {}, "Caption")];
  const rows = systems.map((system) =>
    element("tr", {},
      element("th", { scope: "row" }, system.name),
      element("td", { lang: "pt-BR" }, system.captions[image] || `(${system.statuses[image] ?? "empty"})`),
      ...system.scores[chosen("source")].map((tenths) => cell("td", (tenths[image] / 10).toFixed(1)))));
  const table = element("table", {},
    element("thead", {}, element("tr", {}, ...head, ...data.metrics.map((name) => cell("th", name)))),
    element("tbody", {}, ...rows));
  return element("div", { className: "scroll", tabIndex: 0 }, table);
}

function card(image) {
  const score = (system) => system.scores[chosen("source")][chosen("metric")][image];
  const ranked = [...data.systems].sort((a, b) => score(b) - score(a));
  const references = data.references[chosen("source")][image].map((text) => element("li", {}, text));
  const everyone = element("details", { open: !chosen("system") },
    element("summary", {}, `All ${ranked.length} systems, best first`), scoreTable(image, ranked));
  return element("article", { className: "image" },
    element("img", { src: data.photos[image], alt: data.ids[image] }),
    element("div", {},
      element("h4", {}, data.ids[image]),
      element("ul", { lang: "pt-BR" }, ...references),
      chosen("system") ? scoreTable(image, chosenSystems()) : "",
      everyone));
}

function show(from) {
  start = from;
  const end = Math.min(start + PAGE, found.length);
  byId("found").replaceChildren(...found.slice(start, end).map(card));
  byId("count").textContent = found.length ? `${start + 1}–${end} of ${found.length}` : "No image matches";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === found.length;
}

function update() {
  const systems = chosenSystems();
  const terms = fold(byId("search").value).split(/\s+/).filter(Boolean);
  const matches = (image) => {
    const texts = [data.ids[image], ...data.references[chosen("source")][image], ...systems.map((s) => s.captions[image])];
    return texts.map(fold).some((text) => terms.every((term) => text.includes(term)));
  };
  const scores = (image, among) => among.map((s) => s.scores[chosen("source")][chosen("metric")][image]);
  const total = (image) => scores(image, systems).reduce((a, b) => a + b);
  const key = {
    file: (image) => image,
    high: (image) => -total(image),
    low: total,
    spread: (image) => Math.min(...scores(image, data.systems)) - Math.max(...scores(image, data.systems)),
  }[byId("order").value];
  const keys = data.ids.map((_, image) => key(image));
  found = [...data.ids.keys()].filter((image) => !terms.length || matches(image)).sort((a, b) => keys[a] - keys[b]);
  show(0);
}

const choices = { system: ["All systems", ...data.systems.map((s) => s.name)], source: data.sources, metric: data.metrics };
for (const [id, names] of Object.entries(choices)) byId(id).append(...names.map((name) => new Option(name)));
byId("system").selectedIndex = data.first + 1;
byId("controls").addEventListener("input", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => show(start - PAGE));
byId("next").addEventListener("click", () => show(start + PAGE));
update();
