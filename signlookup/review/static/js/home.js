// The start page, and going between it and a list of hits.

import { watchIndex } from "./changes.js";
import { $, several } from "./dom.js";
import { cancel } from "./search.js";
import { corpus, emit, on, state, updateCorpus } from "./state.js";

/** `page` is "worklist", "verdicts" or "groups". An address, which is no new step, brings its `filters`. */
export function goHome(page, filters) {
  const isStep = !filters && page !== state.page;
  Object.assign(state, { page, filters: filters ?? state.filters });
  cancel();
  emit("page", isStep);
}

/** The lists of the start page count everyone's verdicts, and so follow those too. */
export const updateHome = watchIndex(
  async () => {
    await updateCorpus();
    if (!$("#start").hidden) await Promise.all(emit("outdated"));
  },
  { verdicts: true },
);

function length(seconds) {
  if (seconds >= 5400) return `${(seconds / 3600).toFixed(1)} hours`;
  return seconds >= 90 ? `${Math.round(seconds / 60)} minutes` : several(Math.round(seconds), "second");
}

on("overview", () => {
  const videos = [...corpus.videos.values()];
  const seconds = videos.reduce((sum, video) => sum + video.duration, 0);
  $("#holdings").textContent = `Search ${several(videos.length, "video")}, ${length(seconds)} in all.`;
  $("#start").classList.toggle("working", corpus.glosses.length > 0);
});

on("page", () => {
  const isHome = state.page !== "review";
  $("#start").hidden = !isHome;
  $("#review").hidden = isHome;
  $("#worklist").hidden = state.page !== "worklist";
  $("#own").hidden = state.page !== "verdicts";
  $("#groups").hidden = state.page !== "groups";
  for (const tab of document.querySelectorAll("#start .tabs button")) {
    tab.setAttribute("aria-pressed", tab.dataset.do === state.page);
  }
  document.title = isHome ? "signlookup" : `${state.question.name} · signlookup`;
});

// If a list took the place of this page now, the rest of the word would be typed as verdicts.
$("#start").addEventListener("input", ({ target }) => target.matches("input:not([type])") && cancel());
