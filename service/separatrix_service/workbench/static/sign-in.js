// Trades the key for a cookie that scripts cannot read, and that also opens reports.

import { Problem, send } from "./api.js";
import { field, form, h } from "./dom.js";

export function signInPage(signedIn) {
  const key = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    pattern: "[ -~]+",
  });

  async function signIn() {
    await send("POST", "v1/session", {
      headers: { Authorization: `Bearer ${key.value.trim()}` },
    }).catch((error) => {
      throw error.status === 401
        ? new Problem({ detail: "This server does not know that key." })
        : error;
    });
    // The server sends a visitor here from a report. Nothing but a report is gone back to.
    const wanted = new URLSearchParams(location.hash.slice(1)).get("next");
    if (/^v1\/models\/[\w.@-]+\/report(\?|$)/.test(wanted)) location.replace(wanted);
    else signedIn();
  }

  return h(
    "div.sign-in",
    h("h1", "Sign in"),
    h("p", "This server needs a key. Whoever runs it can give you one."),
    form(signIn, field("Key", key), h("button.primary", "Sign in")),
  );
}
