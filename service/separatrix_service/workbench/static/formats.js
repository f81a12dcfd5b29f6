// Numbers as the report prints them. Null is a figure that is undefined.

const UNDEFINED = "–";
const METHODS = new Map([
  ["lda", "linear discriminant analysis"],
  ["qda", "quadratic discriminant analysis"],
  ["rda", "regularised discriminant analysis"],
  ["kernel", "kernel discriminant analysis"],
  ["pls", "partial least squares discriminant analysis"],
  ["pool", "pool of discriminants"],
  ["published", "published linear score"],
]);

export const method = (name) => METHODS.get(name) ?? name;

export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

export function fixed(value, places = 3) {
  const digits = {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
    signDisplay: "negative",
  };
  return value?.toLocaleString("en", digits).replace("-", "−") ?? UNDEFINED;
}

/** For a figure whose scale is unknown. */
export const number = (value) => String(+value.toPrecision(4)).replace("-", "−");

export const count = (value) => fixed(value, 0);

export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** Never rounded to all or nothing. */
export function percent(share) {
  if (share == null) return UNDEFINED;
  if (share > 1e-12 && share < 0.001) return `${+(100 * share).toPrecision(2)}%`;
  return share >= 0.9995 && share < 1 - 1e-12 ? ">99.9%" : `${fixed(100 * share + 1e-9, 1)}%`;
}

/** A model is never certain, so neither end is printed as exact. */
export const probability = (p) => (p < 0.001 ? "<0.1%" : p > 0.999 ? ">99.9%" : percent(p));

export const span = (limits, form = percent) =>
  !limits || limits.includes(null) ? UNDEFINED : limits.map((limit) => form(limit)).join(" to ");

export const time = (text) =>
  text ? new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : UNDEFINED;
