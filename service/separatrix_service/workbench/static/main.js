// Chooses the page from the address: #/ or #/models/REF, and then perhaps /SECTION.

import { ask, send } from "./api.js";
import { h, problem, show } from "./dom.js";
import { modelPage } from "./model/page.js";
import { signInPage } from "./sign-in.js";
import { startPage } from "./start/page.js";

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let shownRef;

async function page(ref) {
  try {
    const session = await ask("GET", "v1/session");
    document.body.classList.toggle("signed-in", session.key != null);
    signOut.hidden = session.key == null;
    if (!ref) return startPage(session.may_manage);
    return await modelPage(decodeURIComponent(ref), session.may_manage);
  } catch (error) {
    if (error.status === 401) return signInPage(() => open(true));
    return [
      h("h1", "This page cannot be shown"),
      problem(error),
      h("a", { href: "#/" }, "All models"),
    ];
  }
}

async function open(afresh) {
  const [, ref = "", section] = location.hash.match(/^#\/models\/([^/]+)\/?(\w+)?/) ?? [];
  if (afresh || ref !== shownRef) {
    shownRef = ref;
    // A slow page fills a holder that a later one has already replaced.
    const holder = h("div");
    main.replaceChildren(holder);
    await show(holder, () => page(ref));
    document.title = `${holder.querySelector("h1").textContent} · Separatrix`;
  }
  const place = (section && document.getElementById(section)) || main;
  const heading = place.querySelector("[autofocus]") ?? place.querySelector("h1, h2");
  if (heading?.matches("h1, h2")) heading.tabIndex = -1;
  heading?.focus({ preventScroll: true });
  if (place === main) scrollTo(0, 0);
  else place.scrollIntoView();
}

addEventListener("hashchange", () => open(false));
addEventListener("signedout", () => {
  if (signOut.hidden) return;
  signOut.hidden = true;
  open(true);
});
signOut.addEventListener("click", async () => {
  await send("DELETE", "v1/session");
  dispatchEvent(new Event("signedout"));
});
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.target.type === "file" || event.preventDefault());
}
open(true);
