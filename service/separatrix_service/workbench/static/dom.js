// Builds elements. A string only ever becomes a text node, so users' text stays text.

const SVG_TAGS = new Set(["svg", "path"]);

/** h("p.note", {id: "a"}, "text", child). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const namespace = `http://www.w3.org/${SVG_TAGS.has(tag) ? "2000/svg" : "1999/xhtml"}`;
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (key === "style")
      for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value != null && value !== false)
      element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const wanted = (child) => child != null && child !== false;
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(wanted)) element.append(child);
  return element;
}

/** Quotes keep a name such as 6 from reading as a figure. */
export const name = (text) => h("bdi.name", /^[-+]?[\d.]+$/.test(text) ? `“${text}”` : text);

/** A sentence from the server, which sets names between Unicode's isolate marks. */
export const prose = (text) =>
  text.split(/[\u2068\u2069]/).map((part, i) => (i % 2 ? name(part) : part));

/** A message from the server, which sets options between backticks. */
export const message = (text) =>
  text.split(/`([\w=.-]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const button = (label, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, label);

/** `choices` are values, or [value, label] pairs. */
export function select(choices, chosen, attributes = {}) {
  const options = choices.map((choice) => {
    const [value, label = value] = [choice].flat();
    return h("option", { value, selected: value === chosen }, label);
  });
  return h("select", attributes, options);
}

/** A heading that starts with # is over figures. The first cell names its row. */
export function table(label, headings, rows) {
  const head = headings.map((text) =>
    h(text.startsWith("#") ? "th.figure" : "th", { scope: "col" }, text.replace(/^#/, "")),
  );
  const cell = (content, j) =>
    j
      ? h(headings[j].startsWith("#") ? "td" : "td.text", content)
      : h("th", { scope: "row" }, content);
  const body = rows.map((row) => h("tr", row.map(cell)));
  return h(
    "div.scroll",
    { tabindex: 0, role: "group", "aria-label": label },
    h("table", h("thead", h("tr", head)), h("tbody", body)),
  );
}

export const findingList = (findings) =>
  h(
    "ul.findings",
    findings.map(({ headline, text }) =>
      h("li", headline && [h("b", prose(headline)), " "], prose(text)),
    ),
  );

export function warningList(warnings, caveats = []) {
  const texts = [...warnings.map((warning) => warning.message), ...caveats];
  const items = texts.map((text) => h("li", message(text)));
  return items.length > 0 && h("aside", h("ul", items));
}

export const problem = (error) => h("p.problem", { role: "alert" }, message(error.message));

/** Shows what `work` gives in `place`, or else why it failed. */
export async function show(place, work) {
  place.ariaBusy = "true";
  try {
    fill(place, await work());
  } catch (error) {
    fill(place, problem(error));
  }
  place.ariaBusy = null;
}

/** A form whose outcome, or error, appears just below it. */
export function form(submit, ...children) {
  const outcome = h("div.outcome", { "aria-live": "polite" });
  function onsubmit(event) {
    event.preventDefault();
    if (!outcome.ariaBusy) show(outcome, submit);
  }
  return h("form", { onsubmit }, children, outcome);
}

/** Runs one call at a time. Of those that arrive meanwhile, only the last is made. */
export function latest(work) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await work();
    }
    isRunning = false;
  };
}

/** Saves a blob, and gives a link that saves it again. */
export function download(blob, fileName) {
  const link = h("a", { href: URL.createObjectURL(blob), download: fileName }, fileName);
  link.click();
  return link;
}

/** A button that saves the response that `request` gives. */
export function downloadButton(label, request, fileName) {
  const saved = h("span");
  const save = () => show(saved, async () => download(await (await request()).blob(), fileName));
  return h("p.actions", button(label, save), saved);
}
