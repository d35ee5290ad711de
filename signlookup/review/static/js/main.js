// The ways into a search, and starting up.

import "./actions.js";
import "./filters.js";
import "./groups.js";
import "./own.js";
import "./results.js";
import "./timeline.js";
import { followAddress } from "./address.js";
import { $, complain } from "./dom.js";
import { showAnnotator } from "./filing.js";
import { updateHome } from "./home.js";
import { ask, askClip } from "./search.js";
import { corpus, on } from "./state.js";
import { folded } from "./tables.js";

// A browser is slow to open a list of thousands.
const SUGGESTED = 50;
let spellings = [];

function suggest(typed = "") {
  const part = folded(typed);
  const found = spellings.filter(([plain]) => plain.includes(part));
  found.sort(([a], [b]) => b.startsWith(part) - a.startsWith(part));
  $("#glosses").replaceChildren(...found.slice(0, SUGGESTED).map(([, gloss]) => new Option("", gloss)));
}

on("overview", () => {
  spellings = corpus.glosses.map((gloss) => [folded(gloss), gloss]);
  suggest();
});
for (const box of [$("#gloss"), $("#label"), $("#group-name")]) {
  for (const event of ["focus", "input"]) box.addEventListener(event, () => suggest(box.value));
}

$("#ask").addEventListener("submit", (event) => {
  event.preventDefault();
  const gloss = $("#gloss").value.trim();
  if (gloss) ask({ gloss }).catch(complain);
});
$("#gloss").addEventListener("input", ({ inputType }) => {
  const picked = !inputType || inputType === "insertReplacementText";
  if (picked) $("#ask").requestSubmit();
});

const askFile = (file) => file && askClip(file, file.name).catch(complain);
$("#file").addEventListener("change", ({ target }) => {
  askFile(target.files[0]);
  target.value = "";
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop").hidden = false;
});
addEventListener("dragleave", (event) => ($("#drop").hidden ||= !event.relatedTarget));
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  $("#drop").hidden = true;
  $("dialog[open]")?.close();
  askFile(event.dataTransfer.files[0]);
});

try {
  await Promise.all([showAnnotator(), updateHome()]);
  await followAddress();
} catch (error) {
  complain(error);
}
