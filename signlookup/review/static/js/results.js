// What stands above the list: which list it is, the tally, and what is left to do.

import { get } from "./api.js";
import { $, say } from "./dom.js";
import { change, wanted } from "./search.js";
import { corpus, isCalibrated, isFiltered, isUnchecked, isWeak, on, state } from "./state.js";
import { folded } from "./tables.js";

const tabs = document.querySelectorAll("[data-source]");
const within = () => (isFiltered(state.filters) ? " within these filters" : "");

function note() {
  const { hits, source, unchecked, question } = state;
  const [best] = hits;
  if (source === "proposals") return "";
  if (source === "verdicts") return best ? "" : `You have given no verdict on this gloss${within()}.`;
  if (!question.clips && !best && !question.asked.word) return "This gloss has no example to search with.";
  if (!best) return unchecked ? `No unchecked hits are left${within()}.` : `There are no hits${within()}.`;
  if (!isCalibrated()) return "These scores rank the hits. They are not probabilities.";
  if (!isWeak(best)) return "";
  const under = `(under ${corpus.threshold.toFixed(2)})`;
  if (unchecked) return `The hits that are left${within()} are all weak ${under}.`;
  const advice = within() ? "Clear them to search all the footage." : "The sign may not be in these videos.";
  return `Even the best hit${within()} is weak ${under}. ${advice}`;
}

function ending() {
  const { hits, question, progress } = state;
  const gloss = question.gloss || state.gloss || "This sign";
  if (hits.length || (progress.linked && progress.checked)) return `${gloss} is finished${within()}.`;
  if (progress.linked) return `\`signlookup link\` has left nothing to check for ${gloss}${within()}.`;
  return `${gloss} has no proposals yet. \`signlookup link\` makes them.`;
}

function showFinished() {
  const { source, more, hits, question } = state;
  // Verdicts under another gloss leave this one's proposals unchecked.
  const isRefiled = Boolean(question.gloss) && folded(question.gloss) !== folded(state.gloss);
  $("#finished").hidden = source !== "proposals" || more || isRefiled || hits.some((hit) => isUnchecked(hit) || hit.saving);
  if (!$("#finished").hidden) say($("#finished span"), ending());
}

let counted = 0;

async function count() {
  const turn = ++counted;
  const { gloss, annotator } = state;
  // Whatever keeps this from working is reported by the search or the verdict itself.
  const tally = await get("verdicts", { gloss, annotator }).catch(() => null);
  if (!tally || turn !== counted) return;
  const { accepted, rejected } = tally;
  $("#tally").textContent = accepted + rejected ? `${accepted} accepted, ${rejected} rejected` : "";
  $("#refine").disabled = accepted + rejected === 0 && !state.refined;
}

on("hits", () => {
  $("#doubt").textContent = state.question.doubt ?? "";
  $("#doubt").hidden = !state.question.doubt;
  $("#weak").textContent = note();
  $("#weak").classList.toggle("mild", !isCalibrated());
  $("#weak").hidden = !note();
  showFinished();
});
for (const event of ["changed", "saving"]) on(event, showFinished);
for (const event of ["hits", "stored", "filed"]) on(event, () => state.page === "review" && count());

on("settings", () => {
  const { source, refined, unchecked } = wanted();
  for (const tab of tabs) tab.setAttribute("aria-pressed", tab.dataset.source === source);
  $("#refine").hidden = Boolean(state.question?.sequence);
  $("#refine").setAttribute("aria-pressed", refined);
  $("#unchecked").checked = unchecked;
  $("#unchecked").parentElement.hidden = source !== "search";
});

for (const tab of tabs) {
  tab.addEventListener("click", () => change({ ...tab.dataset, refined: false, unchecked: false }));
}
$("#unchecked").addEventListener("change", ({ target }) => change({ unchecked: target.checked }));
