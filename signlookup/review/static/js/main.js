// The start screen, and the ways into a search.

import "./actions.js";
import "./timeline.js";
import { get } from "./api.js";
import { $, complain, element, several } from "./dom.js";
import { askClip, askGloss } from "./search.js";
import { corpus, loadCorpus, on, state } from "./state.js";

const CHIPS = 36;

function length(seconds) {
  if (seconds >= 5400) return `${(seconds / 3600).toFixed(1)} hours`;
  return seconds >= 90 ? `${Math.round(seconds / 60)} minutes` : several(Math.round(seconds), "second");
}

function chip(gloss) {
  const made = element("button", gloss);
  made.dir = "auto";
  made.addEventListener("click", () => askGloss(gloss).catch(complain));
  return made;
}

on("overview", () => {
  const videos = [...corpus.videos.values()];
  const { glosses } = corpus;
  const seconds = videos.reduce((sum, video) => sum + video.duration, 0);
  $("#holdings").textContent = `Search ${several(videos.length, "video")}, ${length(seconds)} in all.`;
  $("#entries-title").textContent = !glosses.length
    ? "To search by gloss, add clips with “signlookup dictionary add”."
    : glosses.length > CHIPS
      ? `Or type one of the dictionary’s ${several(glosses.length, "gloss", "glosses")} above, such as`
      : "Or pick a gloss from the dictionary";
  $("#entries").replaceChildren(...glosses.slice(0, CHIPS).map(chip));
  $("#glosses").replaceChildren(...glosses.map((gloss) => new Option("", gloss)));
  const within = $("#within").value;
  const choices = videos.map(({ id, name }) => new Option(name, id, false, String(id) === within));
  $("#within").replaceChildren(new Option("All videos", ""), ...choices);
});

$("#home").addEventListener("click", () => {
  $("#review").hidden = true;
  $("#start").hidden = false;
  document.title = "signlookup";
  history.replaceState(null, "", location.pathname);
  loadCorpus().catch(complain);
});

$("#ask").addEventListener("submit", (event) => {
  event.preventDefault();
  if ($("#gloss").value.trim()) askGloss($("#gloss").value.trim()).catch(complain);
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
  askFile(event.dataTransfer.files[0]);
});

try {
  const { given, login } = await get("annotator");
  $("#annotator").value = state.annotator = given?.trim() || localStorage.getItem("annotator") || login;
  await loadCorpus();
  if (location.hash.length > 1) await askGloss(decodeURIComponent(location.hash.slice(1)));
} catch (error) {
  complain(error);
}
