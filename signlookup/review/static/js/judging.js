// Verdicts. The page shows one at once, and takes it back if the server could not store it.

import { inOrder, post } from "./api.js";
import { $, button, clock, complain, toast } from "./dom.js";
import { edit, remark } from "./filing.js";
import { cancel, restore } from "./search.js";
import { FRAME, choose, emit, isSame, isUnchecked, on, personOf, state } from "./state.js";

// Each change is {hit, before, view, id}: `view` is the state in which it was made.
const changes = [];
const unsaved = new Set();

const marksOf = ({ start, end, accepted }) => ({ start, end, accepted });
const lastOwn = () => changes.findLast(({ view }) => view.annotator === state.annotator);
const showUndo = () => (button("undo").disabled = !lastOwn());

function forget(change) {
  if (changes.includes(change)) changes.splice(changes.indexOf(change), 1);
  showUndo();
}

/** The hit of a change as it is on the screen, which may be another object for the same sign. */
function listed({ hit, view }) {
  if (state.page !== "review" || view.gloss !== state.gloss || view.annotator !== state.annotator) return null;
  return state.hits.includes(hit) ? hit : state.hits.find((other) => isSame(other, hit));
}

function make(hit, values) {
  const change = { hit, before: marksOf(hit), view: { ...state, chosen: hit } };
  changes.push(change);
  unsaved.clear();
  edit(hit, values);
  showUndo();
  if (isUnchecked(hit)) return;
  const said = { ...hit, gloss: state.gloss, annotator: state.annotator, since: state.question.opened };
  inOrder(async () => {
    try {
      change.id = (await post("verdicts", said)).id;
      emit("stored", { ...change.view, accepted: said.accepted });
    } catch (error) {
      takeBack(change, error);
    }
  });
  // A sign that has been widened over another hit answers that one too.
  const covered = state.hits.filter((other) => other !== hit && [change.before, hit].some((span) => meets(other, hit, span)));
  if (covered.length) remark(covered);
}

const meets = (other, { person }, { start, end }) => other.person === person && other.proposed[0] < end && start < other.proposed[1];

/** Returns to the first hit that was not stored. */
function takeBack(change, error) {
  if (!changes.includes(change)) return;
  const later = changes.slice(changes.indexOf(change) + 1).find(({ hit }) => hit === change.hit);
  forget(change);
  const hit = listed(change);
  if (later) later.before = change.before;
  else if (hit) edit(hit, change.before);
  cancel();
  unsaved.add(hit);
  if (hit) choose(state.hits.find((other) => unsaved.has(other)));
  else if (change.view.annotator === state.annotator) restore(change.view, true).catch(() => {});
  complain({ message: `Not stored: ${change.view.gloss} at ${clock(change.before.start)}. ${error.message}` });
}

/** False, and asks for one, if there is no gloss. */
export function isNamed() {
  if (state.gloss) return true;
  toast("Name the sign first: it is kept under its gloss.");
  $("#label").focus();
  return false;
}

export function judge(accepted) {
  const { hits, chosen: hit } = state;
  if (!hit || !isNamed()) return;
  if (hit.accepted !== accepted) make(hit, { accepted });
  const next = hits.slice(hits.indexOf(hit)).find(isUnchecked) ?? hits.find(isUnchecked);
  if (next) choose(next);
  else if (state.source === "verdicts") return;
  else if (state.more) toast("All on this list are checked. N shows more.");
  else if (state.source === "search") toast("All the hits are checked.");
}

export function nudge(edge, frames) {
  const hit = state.chosen;
  if (!hit) return;
  const time = Number((hit[edge] + frames * FRAME).toFixed(3));
  const { start, end } = { ...hit, [edge]: time };
  const fits = start >= 0 && end <= personOf(hit).video.duration + FRAME / 2;
  if (fits && end - start > FRAME / 2) make(hit, { [edge]: time });
}

/** Nothing is undone off the screen: the first press then only brings it back. */
export async function undo() {
  const change = lastOwn();
  if (!change) return toast("Nothing to undo.");
  const { view, before } = change;
  const what = `${view.gloss || "the change"} at ${clock(before.start)}`;
  const hit = listed(change);
  if (!hit) {
    await restore(view, true).catch((error) => {
      forget(change);
      throw new Error(`Not undone, since its list is gone: ${what}. Change it in My verdicts. ${error.message}`);
    });
    return toast(`Your last change was here: ${what}. Z again undoes it.`);
  }
  const after = marksOf(hit);
  forget(change);
  edit(hit, before);
  choose(hit);
  await inOrder(async () => {
    try {
      if (change.id) await post("undo", { id: change.id, annotator: view.annotator });
    } catch (error) {
      changes.push(change);
      showUndo();
      edit(hit, after);
      throw new Error(`Not undone: ${what}. ${error.message}`);
    }
    toast(`Undone: ${what}`);
    emit("stored");
  });
  // A verdict given elsewhere may stand on this hit.
  await remark();
}

on("filed", showUndo);
showUndo();
