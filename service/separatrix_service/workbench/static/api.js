// Calls the public routes. Paths are relative, so the page also works behind a proxy's prefix.

import { showCurl } from "./curl.js";

export class Problem extends Error {
  constructor({ detail, code, status }) {
    super(detail);
    Object.assign(this, { code, status });
  }
}

/** Options as a query string takes them: a mapping as JSON text. */
export const asQuery = (options) =>
  Object.entries(options).map(([key, value]) => [
    key,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);

export function address(path, options = {}) {
  const query = new URLSearchParams(asQuery(options)).toString();
  return query ? `${path}?${query}` : path;
}

export const modelPath = (ref) => `v1/models/${encodeURIComponent(ref).replace("%40", "@")}`;

/**
 * Sends `options` with `file` if there is one, and otherwise as the query. `json` is a body.
 * A call that the user asked for, rather than one that fills the page, is `shown` as curl.
 */
export async function send(
  method,
  path,
  { options = {}, file, json, headers = {}, shown = false } = {},
) {
  if (shown)
    showCurl(method, path, { query: file ? [] : asQuery(options), options, file, json, headers });
  const request = { method, headers };
  if (file) {
    request.body = new FormData();
    request.body.append("options", JSON.stringify(options));
    request.body.append("data", file);
  } else if (json) {
    request.body = JSON.stringify(json);
    request.headers = { ...headers, "Content-Type": "application/json" };
  }
  const response = await fetch(file ? path : address(path, options), request).catch(() => {
    const other = file ? ", or the file has changed since it was chosen" : "";
    throw new Problem({ detail: `The server cannot be reached${other}. Try again.` });
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const fallback = { detail: `The server answered ${response.status} ${response.statusText}.` };
  throw new Problem(await response.json().catch(() => fallback));
}

export const ask = async (...call) => (await send(...call)).json();
