// The bar that gives the curl line for whatever was just done.

const bar = document.getElementById("curl");
const [brief, whole, copy] = ["code", "pre", "button"].map((tag) => bar.querySelector(tag));

const quoted = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** curl itself would read a semicolon or comma in a file's name as a separator. */
const filePart = ({ name }) =>
  `data=@${/[;,"\\]/.test(name) ? `"${name.replace(/["\\]/g, "\\$&")}"` : name}`;

export function showCurl(method, path, { query, options, file, json, headers }) {
  const words = [];
  if (method !== "GET" && method !== "POST") words.push("-X", method);
  // The page asks for a job only to draw its progress; a terminal can simply wait.
  if (headers.Accept) words.push("-H", `Accept: ${headers.Accept}`);
  if (file) words.push("-F", filePart(file));
  if (file && Object.keys(options).length)
    words.push("--form-string", `options=${JSON.stringify(options)}`);
  if (json) words.push("--json", JSON.stringify(json));
  if (query.length)
    words.push("-G", ...query.flatMap((pair) => ["--data-urlencode", pair.join("=")]));
  words.push(new URL(path, document.baseURI).href);

  const key = document.body.classList.contains("signed-in")
    ? ' -H "Authorization: Bearer $KEY"'
    : "";
  brief.textContent = whole.textContent = `curl${key} ${words.map(quoted).join(" ")}`;
  copy.textContent = "Copy";
  bar.hidden = false;
}

copy.addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(whole.textContent);
    copy.textContent = "Copied";
  } catch {
    // Browsers withhold the clipboard from plain HTTP, so leave the line selected.
    bar.querySelector("details").open = true;
    getSelection().selectAllChildren(whole);
  }
});
