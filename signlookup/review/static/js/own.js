// The annotator's own verdicts over all glosses. Each opens where it can be changed.

import { caughtUp, get } from "./api.js";
import { $, clock, complain } from "./dom.js";
import { ask } from "./search.js";
import { NO_FILTERS, corpus, on, placeName, state, verdictOf } from "./state.js";
import { ROWS, tableRow } from "./tables.js";

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
let shown = ROWS;
let loads = 0;

function row(verdict) {
  const { gloss, person, proposed, video, start, made, accepted } = verdict;
  const place = corpus.people.has(person) ? placeName(corpus.people.get(person)) : video;
  const cells = [accepted ? "✓ Accepted" : "✕ Rejected", person ? place : `${video} (unplaced)`, clock(start)];
  // A filter might hide the very verdict that was asked for.
  const list = { source: "verdicts", at: [person, proposed[0]], filters: NO_FILTERS };
  const open = corpus.people.has(person) && (() => ask({ gloss, exact: true }, list));
  const listed = tableRow(gloss, [...cells, dates.format(new Date(made))], open);
  listed.dataset.verdict = verdictOf(verdict);
  return listed;
}

async function load() {
  const turn = ++loads;
  const [part, accepted] = [$("#own-find").value, $("#own-kind").value];
  const asked = { annotator: state.annotator, most: shown + 1, part, ...(accepted && { accepted }) };
  await caughtUp();
  const verdicts = await get("verdicts/latest", asked);
  if (turn !== loads) return;
  $("#own tbody").replaceChildren(...verdicts.slice(0, shown).map(row));
  $("#own table").hidden = !verdicts.length;
  $("#own-more").hidden = verdicts.length <= shown;
  $("#own-summary").textContent = verdicts.length
    ? `The verdicts of ${state.annotator}, newest first. Open one to watch or change it.`
    : `${state.annotator} has given no ${part || accepted ? "such " : ""}verdict.`;
}

function show(rows = ROWS) {
  shown = rows;
  if (state.page === "verdicts") load().catch(complain);
}

for (const event of ["page", "outdated"]) on(event, () => show(shown));
on("filed", () => show());
for (const control of [$("#own-find"), $("#own-kind")]) control.addEventListener("input", () => show());
$("#own-more").addEventListener("click", () => show(shown + ROWS));
