// Controls that stand for the server's options. An error points at those that it names.

import { field, h, select } from "./dom.js";

/** `read` gives the option's value, or undefined to leave it to the server. */
export function option(key, label, control, read = () => control.value || undefined) {
  control.name = key;
  return { key, control, read, element: field(label, control, h("code", key)) };
}

export function textOption(key, label, placeholder, parse = String) {
  const control = h("input", { placeholder, autocapitalize: "off" });
  return option(key, label, control, () => (control.value ? parse(control.value) : undefined));
}

/** `usual` describes the server's default, and the `others` are [value, label] pairs. */
export function menuOption(key, label, usual, ...others) {
  const control = select([usual, ...others.map(([, words]) => words)]);
  return option(key, label, control, () => others[control.selectedIndex - 1]?.[0]);
}

export const folded = (title, options) =>
  h(
    "details",
    h("summary", title),
    h(
      "div.fields",
      options.map(({ element }) => element),
    ),
  );

export class OptionGroup {
  #options;

  constructor(options) {
    this.#options = options;
  }

  /** Two controls for one list each add to it. */
  values() {
    const values = {};
    for (const { key, read } of this.#options) {
      const value = read();
      if (value !== undefined) values[key] = values[key]?.concat(value) ?? value;
    }
    return values;
  }

  /** Marks and unfolds the options that a message names. */
  blame(message = "") {
    // Users' own words stand in quotes.
    const words = new Set(message.replace(/(?<!\w)'.*?'(?!\w)/g, "").split(/\W+/));
    for (const { key, control } of this.#options) {
      const isNamed = words.has(key);
      control.ariaInvalid = isNamed ? "true" : null;
      if (isNamed) control.closest("details")?.toggleAttribute("open", true);
    }
  }

  async blaming(work) {
    this.blame();
    try {
      return await work();
    } catch (error) {
      this.blame(error.message);
      throw error;
    }
  }
}
