// The dictionary's entries, with how far the checking of each has got.

import { caughtUp, post } from "./api.js";
import { $, complain, say, several, toast } from "./dom.js";
import { editButton } from "./entries.js";
import { ask, waitedFor } from "./search.js";
import { corpus, isFiltered, on, state } from "./state.js";
import { ROWS, folded, tableRow } from "./tables.js";

const COUNTS = ["tokens", "proposals", "checked", "remaining"];
const STATUS = {
  remaining: (entry) => entry.remaining > 0,
  finished: (entry) => entry.linked && entry.checked > 0 && entry.remaining === 0,
  unchecked: (entry) => entry.checked === 0,
};
const headers = document.querySelectorAll("#worklist th[data-sort]");
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
let entries = null;
let order = { by: "gloss", down: false };
let shown = ROWS;
// The glosses as the user last saw them, since judging changes the counts that they are sorted by.
let route = [];
// Rows that are drawn again for nothing would lose a click.
let drawn = null;

const known = () => entries ?? corpus.glosses.map((gloss) => ({ gloss }));

function arranged(status = $("#worklist-status").value, part = folded($("#worklist-find").value)) {
  const { by, down } = order;
  const compare = by === "gloss" ? (a, b) => byName(a.gloss, b.gloss) : (a, b) => a[by] - b[by];
  return known()
    .filter((entry) => (!status || STATUS[status](entry)) && (!part || folded(entry.gloss).includes(part)))
    .sort((a, b) => (down ? -1 : 1) * compare(a, b) || byName(a.gloss, b.gloss));
}

const open = ({ gloss, remaining }) => ask({ gloss }, { source: remaining ? "proposals" : "search" });

function row(entry) {
  const cells = COUNTS.map((name) => entry[name]?.toLocaleString("en") ?? "…");
  if (entry.linked === false) cells[1] = cells[3] = "–";
  if (STATUS.finished(entry)) cells[3] = "✓ Finished";
  const made = tableRow(entry.gloss, cells, () => open(entry));
  $("th", made).append(editButton(entry.gloss));
  made.classList.toggle("finished", Boolean(STATUS.finished(entry)));
  return made;
}

function summary(count) {
  const all = known().length;
  if (!all) return "The dictionary is empty. Name a sign here, or add clips with `signlookup dictionary add`.";
  const glosses = (count < all ? `${count.toLocaleString("en")} of ` : "") + several(all, "gloss", "glosses");
  if (!entries) return `${glosses}. Counting…`;
  const unlinked = entries.filter((entry) => !entry.linked).length;
  const left = entries.reduce((sum, entry) => sum + entry.remaining, 0);
  const within = isFiltered(state.filters) ? " within these filters" : "";
  const advice = unlinked ? ` \`signlookup link\` has yet to look for ${unlinked.toLocaleString("en")}.` : "";
  return `${glosses}, ${several(left, "proposal")} to check${within}.${advice}`;
}

function show() {
  const listed = arranged();
  drawn = JSON.stringify(entries);
  const focused = $("#entries :focus")?.closest("th").textContent;
  route = listed.map((entry) => entry.gloss);
  $("#entries").replaceChildren(...listed.slice(0, shown).map(row));
  [...document.querySelectorAll("#entries .plain")].find((name) => name.textContent === focused)?.focus();
  $("#worklist table").hidden = !known().length;
  $("#worklist-more").hidden = listed.length <= shown;
  $("#worklist-next").hidden = !entries?.some(STATUS.remaining);
  say($("#worklist-summary"), summary(listed.length));
  for (const header of headers) {
    header.ariaSort = header.dataset.sort !== order.by ? null : order.down ? "descending" : "ascending";
  }
}

let [loads, loaded] = [0, 0];

async function load() {
  const turn = ++loads;
  await caughtUp();
  const counted = await post("worklist", state.filters);
  if (turn > loaded) [entries, loaded] = [counted, turn];
}

/** Goes on to the next entry that has work left: first among those that were found, as they are sorted. */
export async function nextGloss() {
  if (!(await waitedFor(load()))) return;
  const current = state.page === "review" ? state.question.gloss : null;
  const waiting = new Map([...arranged("remaining"), ...arranged("remaining", "")].map((entry) => [entry.gloss, entry]));
  const ahead = route.slice(route.indexOf(current) + 1);
  const others = [...ahead, ...waiting.keys()].filter((gloss) => gloss !== current && waiting.has(gloss));
  const next = waiting.get(others[0] ?? current);
  if (next) await open(next);
  else toast(`No gloss has proposals left to check${isFiltered(state.filters) ? " within these filters" : ""}.`);
}

async function update() {
  await load();
  if (state.page === "worklist" && JSON.stringify(entries) !== drawn) show();
}

on("page", () => {
  if (state.page !== "worklist") return;
  show();
  update().catch(complain);
});
on("outdated", () => state.page === "worklist" && update().catch(complain));
for (const control of [$("#worklist-find"), $("#worklist-status")]) {
  control.addEventListener("input", () => {
    shown = ROWS;
    show();
  });
}
for (const header of headers) {
  header.addEventListener("click", () => {
    const by = header.dataset.sort;
    order = { by, down: by === order.by ? !order.down : by !== "gloss" };
    show();
  });
}
$("#worklist-more").addEventListener("click", () => {
  shown += ROWS;
  show();
});
