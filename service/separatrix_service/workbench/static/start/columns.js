// How each column will be read and why, with a menu to overrule it.

import { field, fill, h, message, select, table } from "../dom.js";
import { count } from "../formats.js";

const SHOWN = 40;
const PLAIN_SHOWN = 10; // In a table that is wider than that.
const ROLES = [
  ["target", "The class"],
  ["number", "A number"],
  ["category", "A category"],
  ["groups", "Groups (subject)"],
  ["weights", "Weights"],
  ["left_out", "Left out"],
];
const SINGLE = ["target", "groups", "weights"];
const LISTS = { number: "numbers", category: "categories", left_out: "exclude" };

export class Columns {
  #chosen = new Map(); // A column's name to the role that the user gave it.
  #isUngrouped = false; // Whether the user overruled the groups that the server found.
  #rows = h("div");
  #search = h("input", { type: "search", oninput: () => this.#draw() });
  #finder = h("div", { hidden: true }, field("Find a column", this.#search));
  #changed;
  previewed = [];
  element = h("div.columns", this.#finder, this.#rows);

  constructor(changed) {
    this.#changed = changed;
  }

  get target() {
    return this.#having("target")[0];
  }

  get hasChoices() {
    return this.#chosen.size > 0;
  }

  choose(column, role) {
    if (SINGLE.includes(role)) for (const other of this.#having(role)) this.#chosen.delete(other);
    const before = this.previewed.find((each) => each.name === column)?.role;
    this.#isUngrouped ||= before === "groups";
    this.#chosen.set(column, role);
    this.#changed();
  }

  /** The training options that say what the user chose. */
  options() {
    const options = this.#isUngrouped ? { groups: "" } : {};
    for (const [column, role] of this.#chosen) {
      if (SINGLE.includes(role)) options[role] = column;
      else (options[LISTS[role]] ??= []).push(column);
    }
    return options;
  }

  show(previewed = this.previewed) {
    this.previewed = previewed;
    this.#finder.hidden = previewed.length <= SHOWN;
    this.#draw();
  }

  /** Forgets the choices, for a file that is now read into other columns. */
  forget() {
    this.#chosen.clear();
    this.#isUngrouped = false;
  }

  #having = (role) => [...this.#chosen].filter(([, own]) => own === role).map(([column]) => column);

  #draw() {
    if (!this.previewed.length) return;
    const sought = this.#search.value.toLowerCase();
    const focused = document.activeElement.dataset?.column;
    const found = this.previewed.filter((column) => column.name.toLowerCase().includes(sought));
    // In a wide table, the few columns that are not plain numbers are the ones to check.
    const isPlain = (column) =>
      column.role === "number" && !column.error && !this.#chosen.has(column.name);
    const { odd = [], plain = [] } = Object.groupBy(found, (column) =>
      isPlain(column) ? "plain" : "odd",
    );
    const shown =
      found.length > SHOWN ? [...odd, ...plain.slice(0, PLAIN_SHOWN)].slice(0, SHOWN) : found;
    fill(
      this.#rows,
      table(
        "Columns",
        ["Column", "Read as", "Why", "#Missing", "Examples"],
        shown.map((column) => this.#row(column)),
      ),
      shown.length < found.length &&
        h(
          "p.note",
          `Shown: ${shown.length} of ${count(found.length)} columns, plain numbers last.`,
        ),
    );
    [...this.#rows.querySelectorAll("select")]
      .find((menu) => menu.dataset.column === focused)
      ?.focus();
  }

  #row(column) {
    const isChosen = this.#chosen.has(column.name);
    const role = this.#chosen.get(column.name) ?? (column.error ? "" : column.role);
    const menu = select(role ? ROLES : [["", "Choose"], ...ROLES], role, {
      "aria-label": `Read ${column.name} as`,
      "data-column": column.name,
      "data-role": role,
      "aria-invalid": column.error && "true",
      onchange: () => menu.value && this.choose(column.name, menu.value),
    });
    // A reason goes on to name the option that overrules it, which here is the menu's job.
    let reason = column.reason.replace(/(?<=\.) [^.]*`.*/, "");
    if (isChosen) reason = role === "target" ? "What the model will predict." : "Your choice.";
    const why = column.error ? h("span.bad", message(column.error.message)) : message(reason);
    return [
      h("bdi", column.name),
      menu,
      why,
      count(column.missing),
      h("bdi.cells", column.examples.join(", ")),
    ];
  }
}
