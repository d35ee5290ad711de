// Asking for a sign, and fetching its hits.

import { dropWaitingClips, post, upload } from "./api.js";
import { $, busy, complain, toast } from "./dom.js";
import { focusChosen } from "./grid.js";
import { inOrder } from "./judging.js";
import { choose, corpus, emit, loadCorpus, on, state } from "./state.js";

const PAGE = 24;
let latest = 0;
let edits = 0;
on("changed", () => (edits += 1));

/** The page changes only once the hits are here, so a verdict never lands under the wrong gloss. */
async function search(changes = {}, top = PAGE) {
  const turn = ++latest;
  const { question, gloss, annotator, refined } = { ...state, ...changes };
  const video = Number($("#within").value) || null;
  const unchecked = changes.unchecked ?? $("#unchecked").checked;
  const asked = { query: question.id, gloss, annotator, top, video, unchecked, refine: refined };
  const editsBefore = edits;
  await inOrder(() => {});
  const { query, hits, more } = await busy("Searching…", post("search", asked));
  if (hits.some((hit) => !corpus.people.has(hit.person))) await loadCorpus();
  if (turn !== latest) return;
  // These hits would not show a verdict that was given while they were on their way.
  if (edits !== editsBefore) return search(changes, top);
  const isNew = question !== state.question;
  Object.assign(state, { question, gloss, annotator, refined, hits, more, scoredBy: query });
  dropWaitingClips();
  showSettings(unchecked);
  $("#start").hidden = true;
  $("#review").hidden = false;
  emit("question", isNew);
  emit("hits");
  $(".scroller").scrollTop = 0;
  choose(hits.find((hit) => hit.accepted === null) ?? hits[0]);
  focusChosen();
}

function showSettings(unchecked = $("#unchecked").checked) {
  $("#unchecked").checked = unchecked;
  $("#label").value = state.gloss;
  $("#annotator").value = state.annotator;
  $("#refine").setAttribute("aria-pressed", state.refined);
}

let asking = 0;

async function ask(text, opening, fragment = "") {
  const turn = ++asking;
  const question = await busy(text, opening);
  if (turn !== asking) return;
  toast("");
  await search({ question, gloss: question.gloss, refined: false, unchecked: false });
  document.title = `${question.name} · signlookup`;
  history.replaceState(null, "", `#${encodeURIComponent(fragment)}`);
  $("#gloss").value = "";
}

export const askGloss = (gloss) => ask("Searching…", post("glosses", { gloss }), gloss);

export const askSpan = (span) => ask("Searching…", post("spans", span));

export async function askClip(blob, name, named = true) {
  if (blob.size > corpus.maxUpload) {
    throw new Error(`${name} is over ${corpus.maxUpload / 2 ** 20} MB. A query is a clip of one sign.`);
  }
  await ask("Following the hands…", upload(blob, name, named));
}

export const showMore = () => state.more && search({}, state.hits.length + PAGE);

/** Again after more verdicts, it learns from those too; with none since, it goes back. */
export function refine() {
  if ($("#refine").disabled) return toast("Accept or reject a few hits first.");
  const refined = !state.refined || learntMore;
  learntMore = false;
  return search({ refined, unchecked: refined });
}

let learntMore = false;
on("stored", () => (learntMore = true));

async function change(changes) {
  try {
    if (state.question && !$("#review").hidden) await search(changes);
    else Object.assign(state, changes);
  } catch (error) {
    complain(error);
    showSettings();
  }
}

$("#within").addEventListener("change", () => change({}));
$("#unchecked").addEventListener("change", () => change({}));
$("#label").addEventListener("change", ({ target }) => change({ gloss: target.value.trim() }));
$("#filing").addEventListener("submit", (event) => {
  event.preventDefault();
  focusChosen();
});
$("#annotator").addEventListener("change", ({ target }) => {
  target.value = target.value.trim() || state.annotator;
  localStorage.setItem("annotator", target.value);
  change({ annotator: target.value });
});
