"use strict";
// Text from files and sheets enters the page only as text nodes.
const ROWS_A_PAGE = 100;
const MOST_FILTER_VALUES = 40;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cases = data.cases;
const state = { lead: null, sortBy: null, descending: false, page: 0, scroll: 0, found: cases };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const cellOf = (one, column) => one.cells[data.columns.indexOf(column)] ?? "";
const addressOf = (one) => `#case-${one.number}`;

function leadOf(one, tag) {
  const [text, tone] = data.leads[one.lead];
  return element(tag, { className: tone }, text);
}

function tableOf(headings, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
  return element("table", {}, line("th", headings), ...rows.map((cells) => line("td", cells)));
}

function matches(one, words) {
  one.text ??= [data.leads[one.lead][0], data.texts[one.reasons], data.texts[one.notes], ...one.cells]
    .join(" ")
    .toLowerCase();
  return words.every((word) => one.text.includes(word));
}

function sorted(found) {
  const keyOf = state.sortBy === "" ? (one) => String(one.lead) : (one) => cellOf(one, state.sortBy);
  const filled = found.map((one) => [keyOf(one), one]).filter(([key]) => key !== "");
  const areNumbers = filled.every(([key]) => Number.isFinite(Number(key)));
  const compare = areNumbers ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  filled.sort(([a], [b]) => (state.descending ? compare(b, a) : compare(a, b)));
  return [...filled.map(([, one]) => one), ...found.filter((one) => keyOf(one) === "")];
}

function select() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const filter = byId("filter").selectedOptions[0].accepts ?? (() => true);
  const found = cases.filter(
    (one) => (state.lead ?? one.lead) === one.lead && filter(one) && (!words.length || matches(one, words)),
  );
  state.found = state.sortBy === null ? found : sorted(found);
  showPage(0);
}

function rowOf(one) {
  const link = (content) => element("a", { href: addressOf(one) }, content);
  const small = one.small ? link(element("img", { src: one.small, alt: "", loading: "lazy" })) : "";
  const result = [leadOf(one, "strong"), element("span", { className: "note" }, data.texts[one.reasons])];
  const [first, ...others] = data.shown.map((column) => cellOf(one, column));
  const cells = [[small], result, [link(first || "Open")], ...others.map((text) => [text])];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}

function showPage(page) {
  const count = state.found.length;
  const first = page * ROWS_A_PAGE;
  const last = Math.min(count, first + ROWS_A_PAGE);
  const [from, to, of] = [first + 1, last, count].map((n) => n.toLocaleString("en"));
  state.page = page;
  byId("rows").tBodies[0].replaceChildren(...state.found.slice(first, last).map(rowOf));
  byId("place").textContent = count ? `Rows ${from} to ${to} of ${of}` : "No row matches.";
  byId("back").disabled = page === 0;
  byId("forward").disabled = last === count;
}

function factsOf(one) {
  const facts = [element("h2", {}, one.title), element("p", { className: "lead" }, leadOf(one, "span"))];
  if (data.texts[one.reasons]) facts.push(element("p", { className: "warning" }, data.texts[one.reasons]));
  if (one.table) facts.push(tableOf(data.table, one.table));
  if (one.small && !one.large.some(([source]) => source === one.small)) {
    facts.push(element("p", {}, element("img", { src: one.small, alt: "The segmentation" })));
  }
  const filled = data.headings.map((heading, n) => [heading, one.cells[n]]).filter(([, text]) => text);
  facts.push(tableOf([], filled), element("p", { className: "note" }, data.texts[one.notes]));
  return [...facts, ...data.legend.map((text) => element("p", { className: "note" }, text))];
}

function showCase(one) {
  byId("films").replaceChildren(
    ...one.large.map(([source, caption]) =>
      element(
        "figure",
        {},
        element("a", { href: source }, element("img", { src: source, alt: caption })),
        element("figcaption", {}, caption),
      ),
    ),
  );
  byId("films").style.display = one.large.length ? "" : "none";
  byId("facts").replaceChildren(...factsOf(one));
  const place = state.found.indexOf(one);
  for (const [id, other] of [["previous", state.found[place - 1]], ["next", state.found[place + 1]]]) {
    if (other && place >= 0) byId(id).href = addressOf(other);
    else byId(id).removeAttribute("href");
  }
}

function followAddress() {
  const one = cases.find((each) => addressOf(each) === location.hash);
  if (one && !byId("list").hidden) state.scroll = scrollY;
  byId("list").hidden = byId("counts").hidden = Boolean(one);
  byId("case").hidden = !one;
  if (one) showCase(one);
  scrollTo(0, one ? 0 : state.scroll);
}

function addHeadings() {
  const headings = ["", ...data.shown].map((column) => {
    const button = element("button", {}, data.headings[data.columns.indexOf(column)] ?? "Result");
    const heading = element("th", {}, button);
    button.onclick = () => {
      state.descending = state.sortBy === column && !state.descending;
      state.sortBy = column;
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", state.descending ? "descending" : "ascending");
      select();
    };
    return heading;
  });
  byId("rows").tHead.append(element("tr", {}, element("th"), ...headings));
}

function addFilters() {
  for (const column of data.filters) {
    const place = data.columns.indexOf(column);
    // A date is filtered by its month.
    const valueOf = (one) => one.cells[place].replace(/^(\d{4}-\d\d)-\d\d$/, "$1");
    const values = [...new Set(cases.map(valueOf))].sort();
    if (values.length < 2 || values.length > MOST_FILTER_VALUES) continue;
    const options = values.map((value) =>
      element("option", { accepts: (one) => valueOf(one) === value }, `${data.headings[place]}: ${value || "blank"}`),
    );
    byId("filter").append(element("optgroup", { label: data.headings[place] }, ...options));
  }
}

const leadButtons = [...byId("counts").children];
for (const button of leadButtons) {
  button.onclick = () => {
    const lead = Number(button.dataset.lead);
    state.lead = state.lead === lead ? null : lead;
    leadButtons.forEach((each, n) => each.setAttribute("aria-pressed", n === state.lead));
    select();
  };
}
byId("search").oninput = byId("filter").onchange = select;
byId("back").onclick = () => showPage(state.page - 1);
byId("forward").onclick = () => showPage(state.page + 1);
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  const id = { n: "next", p: "previous" }[event.key.toLowerCase()];
  if (id && !byId("case").hidden && !(event.ctrlKey || event.metaKey || event.altKey)) byId(id).click();
});
addHeadings();
addFilters();
select();
followAddress();
