// Asks the server how it would read the file, again after each choice that the user makes.

import { ask } from "../api.js";
import { field, fill, h, latest, problem, warningList } from "../dom.js";
import { counted } from "../formats.js";
import { OptionGroup, folded } from "../options.js";
import { labelledFileOptions } from "../reading.js";
import { Columns } from "./columns.js";

const SAID_IN_THE_TABLE = /_columns$|^inferred_groups$/;
const RENAMING = ["sheet", "header", "orientation", "encoding", "delimiter"];
const NAMES_OF_A_TARGET = /^(class|label|target|outcome|diagnosis)$/i;

const mayBeClasses = ({ distinct }) => distinct >= 2 && distinct <= 20;

/** The column that plainly holds the classes, if one does. */
function obviousTarget(columns) {
  const named = columns.filter(({ name }) => NAMES_OF_A_TARGET.test(name));
  const likely = named.length ? named : columns.filter(mayBeClasses);
  return likely.length === 1 ? likely[0].name : undefined;
}

export class Preview {
  #file;
  #reading;
  #refresh = latest(() => this.#load());
  #columns = new Columns(this.#refresh);
  #targets = h("select", {
    required: true,
    onchange: ({ target: menu }) => menu.value && this.#columns.choose(menu.value, "target"),
  });
  #summary = h("div", h("p.note", "Reading the file…"));
  #warnings = h("div");

  constructor(file, target) {
    const options = labelledFileOptions();
    const reading = folded("How to read the file", options);
    reading.addEventListener("change", ({ target: control }) => {
      if (RENAMING.includes(control.name)) this.#columns.forget();
      this.#refresh();
    });
    this.#file = file;
    this.#reading = new OptionGroup(options);
    this.element = [
      h("div.fields", field("The class to predict is in", this.#targets)),
      this.#summary,
      reading,
      this.#columns.element,
      this.#warnings,
    ];
    if (target) this.#columns.choose(target, "target");
    else this.#refresh();
  }

  options = () => ({ ...this.#reading.values(), ...this.#columns.options() });

  /** Whether a target is chosen. If none is, the browser points at the menu. */
  checkTarget = () => Boolean(this.#columns.target) || this.#targets.reportValidity();

  async #load() {
    const { target, ...others } = this.options();
    const preview = (options, shown) =>
      ask("POST", "v1/tables/preview", { file: this.#file, options, shown });
    this.#columns.element.ariaBusy = "true";
    try {
      this.#show(await preview({ target, ...others }, true));
    } catch (error) {
      fill(this.#summary, problem(error));
      fill(this.#warnings);
      this.#reading.blame(error.message);
      // Without a target, the server lists every column, and marks those that it cannot use.
      const listed = target && (await preview(others).catch(() => null));
      this.#columns.show(listed?.columns);
    }
    this.#columns.element.ariaBusy = null;
    this.#offerTargets();
  }

  #show({ rows, columns, warnings }) {
    const size = `${counted(rows, "row")} and ${counted(columns.length, "column")}.`;
    fill(this.#summary, h("p.note", size, " Change any column that is read wrongly."));
    fill(this.#warnings, warningList(warnings.filter(({ code }) => !SAID_IN_THE_TABLE.test(code))));
    this.#reading.blame(columns.find((column) => column.error)?.error.message);
    this.#columns.show(columns);
  }

  #offerTargets() {
    const { previewed, hasChoices } = this.#columns;
    const suggested = !hasChoices && obviousTarget(previewed);
    if (suggested) this.#columns.choose(suggested, "target");
    const likeliest = previewed.toSorted((a, b) => mayBeClasses(b) - mayBeClasses(a));
    const choices = likeliest.map(({ name }) => new Option(name, name));
    fill(this.#targets, new Option("Choose a column", ""), choices);
    this.#targets.value = this.#columns.target ?? "";
  }
}
