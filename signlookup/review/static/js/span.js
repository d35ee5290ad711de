// Marking a sign in a corpus video, or trimming the clip or recording that is the query.

import { address, get } from "./api.js";
import { $, byPointer, clock, complain, followShape, keyOf, openDialog, showBox, toast } from "./dom.js";
import { Reel } from "./reel.js";
import { ask } from "./search.js";
import { FRAME, boxAt, corpus, on, personOf, signerName, state, updateCorpus } from "./state.js";

const dialog = $("#span");
const [video, problem, seekBar] = ["video", ".problem", "#span-seek"].map((part) => $(part, dialog));
const reel = new Reel(video, show);
const toFrame = (time) => Math.round(time / FRAME);

// What is being marked: {person} or {upload, duration}, with any of `start`, `end` and `frame`.
let draft = null;
let lastSpan = null;
// A trimmed query is the same sign, and keeps its name.
let isTrimming = false;
// When the draft's person is seen, and then those who take turns with them: [start, end, person].
let turns = null;

const draftAt = (hit) => ({ person: hit.person, frame: toFrame(hit.start) });
const chosenHit = () => (state.page === "review" ? state.chosen : null);

export function openSpan() {
  const asked = state.page === "review" && "person" in state.question.asked && state.question.asked;
  const hit = chosenHit();
  const marked = lastSpan && ("start" in lastSpan || "end" in lastSpan) && lastSpan;
  const [first] = corpus.people.values();
  if (!first) return toast("The index has no videos. `signlookup index` adds them.");
  const choices = [marked, asked && { ...asked }, hit && draftAt(hit), lastSpan, { person: first.id }];
  open(choices.find((choice) => choice && personOf(choice)), false);
}

export function openTrim() {
  const { asked, savable, duration } = state.question;
  if ("person" in asked && !personOf(asked)) toast("The query's video has left the index.");
  else if (savable) open({ ...asked, duration }, true);
  else toast("Only a clip, a recording or a span can be trimmed.");
}

function open(marked, trimming) {
  isTrimming = trimming;
  $("#span-title").textContent = trimming ? "Trim the query" : "Mark a span";
  $("#span-source").hidden = trimming;
  $("#span-hit").hidden = !chosenHit();
  openDialog(dialog);
  seekBar.focus();
  load(marked);
  updateCorpus().catch(() => {});
}

/** The person to outline at a time: the draft's, or else whoever has taken their turn. */
function seenAt(time) {
  if (!turns) return null;
  return corpus.people.get(turns.find(([start, end]) => start <= time && time < end)?.[2]);
}

/** With `toTurn`, goes on to the person's nearest turn if somebody else is seen. */
async function loadTurns(marked, toTurn) {
  const loaded = await get("turns", { person: marked.person });
  if (marked !== draft) return;
  turns = loaded;
  const time = (reel.frame + 0.5) * FRAME;
  if (toTurn && seenAt(time)?.id !== marked.person) {
    const distance = ([start, end]) => Math.max(start - time, time - end);
    const [[start]] = turns.filter(([, , person]) => person === marked.person).sort((a, b) => distance(a) - distance(b));
    moveTo(toFrame(start));
  }
  show();
}

function showMenus({ video: { id, people } }) {
  $("#span-video").replaceChildren(...[...corpus.videos.values()].map((one) => new Option(one.name, one.id)));
  $("#span-video").value = id;
  $("#span-person").replaceChildren(...people.map((one) => new Option(signerName(one), one.id)));
  $("#span-person").hidden = people.length < 2;
}

function load(marked, toTurn = false) {
  [draft, turns] = [marked, null];
  const person = personOf(draft);
  if (person) {
    lastSpan = draft;
    showMenus(person);
    if (person.video.people.length > 1) loadTurns(marked, toTurn).catch(complain);
  }
  const [path, whose] = person ? ["clip", { person: person.id, whole: true }] : [`uploads/${marked.upload}/clip`];
  reel.load({
    duration: person?.video.duration ?? draft.duration,
    path: (start, end) => address(path, { ...whose, start, end }),
  });
  seekBar.max = (reel.last * FRAME).toFixed(2);
  reel.go(draft.frame ?? toFrame(draft.start ?? person.start));
}

function show() {
  const time = reel.frame * FRAME;
  draft.frame = reel.frame;
  const seen = seenAt(time + FRAME / 2);
  $(".outline", dialog).hidden = !seen;
  if (seen) showBox($(".outline", dialog), boxAt(seen, time + FRAME / 2));
  if ("person" in draft) $("#span-person").value = seen?.id ?? draft.person;
  seekBar.value = time;
  seekBar.setAttribute("aria-valuetext", clock(time));
  if (document.activeElement !== $("#span-now")) $("#span-now").value = clock(time);
  $(".screen", dialog).setAttribute("aria-busy", !reel.isCurrent);
  $("#span-play").setAttribute("aria-pressed", reel.playing);
  for (const edge of ["start", "end"]) {
    $(`#span-${edge} span`).textContent = edge in draft ? clock(draft[edge]) : "here";
  }
  const isMarked = draft.end > draft.start;
  $("#span-search").disabled = $("#span-replay").disabled = !isMarked;
  $("#span-marked").hidden = !isMarked;
  const along = (edge) => (100 * draft[edge]) / reel.footage.duration;
  Object.assign($("#span-marked").style, { left: `${along("start")}%`, width: `${along("end") - along("start")}%` });
}

/** A mark waits for its picture, and is not set if the user has moved on without seeing it. */
async function mark(edge) {
  const [marked, frame] = [draft, reel.frame];
  if (!reel.isCurrent) await reel.loading;
  if (marked !== draft || frame !== reel.frame || !reel.isCurrent) return;
  draft[edge] = Number(((frame + (edge === "end")) * FRAME).toFixed(2));
  problem.textContent = draft.end <= draft.start ? "The end must come after the start." : "";
  show();
}

function search() {
  if (!(draft.end > draft.start)) return;
  const { frame, duration, ...asked } = draft;
  moveTo(frame);
  ask(asked, { dialog, gloss: isTrimming ? state.gloss : null }).catch(complain);
}

function moveTo(frame, dragging = false) {
  reel.pause();
  reel.go(frame, dragging);
}

const step = (direction) => (event) => moveTo(reel.frame + direction * (event.shiftKey ? 1 / FRAME : 1));

// By the button's id: its key, and what it does.
const ACTIONS = {
  back: ["arrowleft", step(-1)],
  on: ["arrowright", step(1)],
  play: [" ", () => (reel.playing ? moveTo(reel.frame) : reel.play(reel.frame < reel.last ? reel.frame : 0))],
  replay: ["r", () => draft.end > draft.start && reel.play(toFrame(draft.start), toFrame(draft.end) - 1)],
  start: ["i", () => mark("start")],
  end: ["o", () => mark("end")],
  search: ["enter", search],
  hit: [null, () => chosenHit() && load(draftAt(chosenHit()))],
};

for (const [name, [, run]] of Object.entries(ACTIONS)) {
  $(`#span-${name}`).addEventListener("click", (event) => {
    // After a click, Space and Enter should play and search, and not press that button again.
    if (event.detail) seekBar.focus();
    run(event);
  });
}

dialog.addEventListener("keydown", (event) => {
  const key = keyOf(event);
  const [, run] = Object.values(ACTIONS).find(([own]) => own === key) ?? [];
  if (event.target === $("#span-now")) {
    if (key !== "enter") return;
    event.preventDefault();
    return seekBar.focus();
  }
  if (!run || (event.target.matches("button") && [" ", "enter"].includes(key))) return;
  event.preventDefault();
  run(event);
});
dialog.addEventListener("close", () => reel.pause());
followShape(video);

seekBar.addEventListener("input", () => moveTo(toFrame(seekBar.value), true));
// A drag that ends where it began is no change, and must still end.
for (const event of ["change", "pointerup"]) seekBar.addEventListener(event, () => moveTo(reel.frame));
$("#span-now").addEventListener("change", ({ target }) => {
  const time = target.value.replace(",", ".").replace(/s\s*$/i, "").split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  moveTo(Number.isFinite(time) ? toFrame(time) : reel.frame);
});
$("#span-video").addEventListener("change", ({ target }) => {
  if (byPointer()) seekBar.focus();
  load({ person: corpus.videos.get(Number(target.value)).people[0].id });
});
$("#span-person").addEventListener("change", ({ target }) => {
  if (byPointer()) seekBar.focus();
  load({ ...draft, person: Number(target.value) }, true);
});
on("overview", () => {
  if (!dialog.open || !("person" in draft)) return;
  if (personOf(draft)) {
    showMenus(personOf(draft));
    return show();
  }
  dialog.close();
  if (!isTrimming) openSpan();
  complain({ message: "The video that was shown has been removed from the index, or indexed again." });
});
