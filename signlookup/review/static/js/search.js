// Asking for a sign, and fetching its hits.

import { caughtUp, post, upload } from "./api.js";
import { $, busy, complain, isField, toast } from "./dom.js";
import { editCount, fileUnder, remark } from "./filing.js";
import { focusChosen } from "./grid.js";
import { choose, corpus, emit, isSame, isUnchecked, on, personOf, splitWords, state, updateCorpus } from "./state.js";

export const PAGE = 24;
const OPENED_BY = { gloss: "glosses", word: "words", upload: "parts", person: "spans" };
// Verdicts teach, and so the same sign may be found a few frames from where it was.
const DRIFT = 0.25;

// The list that is on its way. There is one at most, and the page is as it was until it arrives.
let pending = null;

let turns = 0;
// The turn at which work began that comes before a search, for as long as that work lasts.
let preparing = null;

export const isAwaitingList = () => pending !== null || preparing === turns;

function expectList(request) {
  turns += 1;
  pending = request;
  busy(request ? (request.text ?? "Searching…") : "");
}

export function cancel() {
  expectList(null);
  emit("settings");
}

/** What the controls of the list should show. */
export const wanted = () => pending ?? state;

// The user may go on typing while a list is on its way.
const touches = { fields: 0, label: 0 };
for (const name of ["pointerdown", "keydown"]) {
  addEventListener(name, ({ target }) => isField(target) && (touches.fields += 1), true);
}
$("#label").addEventListener("input", () => (touches.label += 1));

/** For work that comes before a search: false if the user has turned to something else meanwhile. */
export async function waitedFor(work) {
  cancel();
  const [turn, touched] = [turns, touches.fields];
  preparing = turn;
  busy("Searching…");
  try {
    await work;
  } finally {
    if (turn === turns) busy("");
    if (preparing === turn) preparing = null;
  }
  return turn === turns && touched === touches.fields;
}

/** `asked` is {gloss}, {word}, {person, start, end} or {upload, start, end}. */
async function openQuestion(asked) {
  await caughtUp();
  const [, path] = Object.entries(OPENED_BY).find(([key]) => key in asked);
  return { ...(await post(path, asked)), asked };
}

async function fetchHits({ filters, source, unchecked, words }, asked) {
  await caughtUp();
  const found = await post("search", { ...filters, source, unchecked, words: splitWords(words), ...asked });
  await updateCorpus();
  return { ...found, hits: found.hits.filter(personOf), version: corpus.version };
}

async function show(request) {
  const isWanted = () => pending === request && request.dialog?.open !== false;
  expectList(request);
  try {
    const question = await request.question;
    if (!isWanted()) return;
    const filing = { gloss: glossFor(request, question), annotator: state.annotator };
    const { top = PAGE, at = null, refined: refine } = request;
    const edits = editCount();
    const found = await fetchHits(request, { query: question.id, ...filing, top, at, refine });
    if (!isWanted()) return;
    expectList(null);
    const refiled = filing.gloss !== glossFor(request, question) || filing.annotator !== state.annotator;
    if (refiled) found.hits.forEach(unmark);
    arrive(request, question, found);
    if (refiled || edits !== editCount()) remark();
  } catch (error) {
    if (isWanted()) throw error;
  } finally {
    if (pending === request) cancel();
  }
}

function glossFor(request, question) {
  const typed = question === state.question || request.touches.label !== touches.label;
  return typed ? $("#label").value.trim() : (request.gloss ?? question.gloss);
}

function arrive(request, question, { query, hits, more, progress, version }) {
  const { filters, source, words, refined, unchecked, at } = request;
  const isNew = question !== state.question;
  const isStep = isNew || source !== state.source || state.page !== "review";
  const before = isNew ? [] : state.hits;
  for (const hit of hits.filter(isUnchecked)) {
    const { start, end } = before.find((old) => isUnchecked(old) && isSame(old, hit) && isMoved(old)) ?? hit;
    Object.assign(hit, { start, end });
  }
  const chosen =
    hits.find((hit) => hit.person === at?.[0] && hit.proposed[0] === at[1]) ??
    hits.find((hit) => hit.person === at?.[0] && Math.abs(hit.proposed[0] - at[1]) < DRIFT) ??
    hits.find((hit) => !isStep && !refined && state.chosen && isSame(hit, state.chosen));
  const gloss = glossFor(request, question);
  if (isNew) toast("");
  request.dialog?.close();
  const view = { question, gloss, filters, source, words, refined, unchecked, hits, more, progress, version, scoredBy: query };
  present({ ...view, chosen: chosen ?? hits.find(isUnchecked) ?? hits[0] }, isStep && !request.revisit);
  takeFocus(request);
}

const unmark = (hit) => Object.assign(hit, { start: hit.proposed[0], end: hit.proposed[1], accepted: null });

const isMoved = ({ start, end, proposed }) => start !== proposed[0] || end !== proposed[1];

function present(view, isStep) {
  const hits = view.hits.filter(personOf);
  Object.assign(state, view, { page: "review", hits, chosen: hits.includes(view.chosen) ? view.chosen : null });
  fileUnder(view.gloss);
  emit("page", isStep);
  emit("settings");
  emit("hits");
  choose(state.chosen);
}

/** Never from a field, where the next A or R would become a verdict, unless it asked and is done. */
function takeFocus(request) {
  const focused = document.activeElement;
  const isDone = focused === $("#gloss") && request.touches.fields === touches.fields;
  if (isDone) focused.value = "";
  if (isDone || !(isField(focused) && focused.checkVisibility())) focusChosen();
}

function start(question, options) {
  const fresh = { filters: wanted().filters, source: "search", words: "", refined: false, unchecked: false };
  return show({ ...fresh, ...options, question, touches: { ...touches } });
}

/** Options: `dialog`, which asks and cancels by closing; `at`; `top`; and any of the list's state. */
export const ask = (asked, options = {}) => start(openQuestion(asked), options);

export async function askClip(blob, name, dialog) {
  if (blob.size > corpus.maxUpload) {
    throw new Error(`${name} is over ${corpus.maxUpload / 2 ** 20} MB. A query is a clip of one sign.`);
  }
  const question = upload(blob, name).then((opened) => {
    const [start, end] = opened.used;
    return { ...opened, asked: { upload: opened.upload, start, end } };
  });
  await start(question, { dialog, text: "Following the hands…" });
}

/** Other filters, or another list for the same question, even if that is still on its way. */
export async function change(changes) {
  if (!pending && state.page !== "review") {
    Object.assign(state, changes);
    emit("settings");
    return emit("page", false);
  }
  const { question, filters, source, words, refined, unchecked } = state;
  const current = pending ?? { question, filters, source, words, refined, unchecked, touches: { ...touches } };
  await show({ ...current, ...changes }).catch(complain);
}

/** Goes back to a list just as it was left. `view` is a copy of the state. */
export async function restore({ annotator, ...view }, isStep) {
  const request = { ...view, touches: { ...touches } };
  expectList(request);
  try {
    // The server forgets old queries. By the old date, it notices a gloss that has been renamed since.
    const question = { ...(await openQuestion(view.question.asked)), opened: view.question.opened };
    if (pending !== request) return;
    expectList(null);
    if (annotator !== state.annotator) view.hits.forEach(unmark);
    present({ ...view, question, scoredBy: view.refined ? view.scoredBy : question.id }, isStep);
    if (!isField(document.activeElement)) focusChosen();
    await remark();
  } finally {
    if (pending === request) cancel();
  }
}

/** The list only grows, however verdicts have changed the ranking, so the place and corrections stay. */
export async function showMore() {
  const { hits: listed, scoredBy: query, gloss, annotator } = state;
  if (!state.more) return toast("There are no more hits.");
  const { hits, more } = await fetchHits(state, { query, gloss, annotator, top: listed.length + PAGE });
  if (listed !== state.hits) return;
  const further = hits.filter((hit) => !listed.some((old) => isSame(old, hit)));
  const added = further.slice(0, PAGE);
  const refiled = gloss !== state.gloss || annotator !== state.annotator;
  if (refiled) added.forEach(unmark);
  let rank = listed.at(-1)?.rank ?? 0;
  for (const hit of added) rank = hit.rank = Math.max(hit.rank, rank + 1);
  Object.assign(state, { hits: [...listed, ...added], more: more || further.length > PAGE });
  emit("hits");
  choose(listed.some(isUnchecked) ? state.chosen : (added.find(isUnchecked) ?? state.chosen));
  if (refiled) remark();
}

let learntMore = false;
on("stored", () => (learntMore = true));

/** Again after more verdicts, it learns from those too; with none since, it goes back. */
export async function refine() {
  if (pending) await caughtUp();
  else if (!(await waitedFor(caughtUp()))) return;
  if ($("#refine").disabled && state.hits.every(isUnchecked)) return toast("Accept or reject a few hits first.");
  const refined = !state.refined || learntMore;
  learntMore = false;
  await change({ source: "search", refined, unchecked: refined });
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => pending?.dialog === dialog && cancel());
}
