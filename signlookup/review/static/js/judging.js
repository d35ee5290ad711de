// Verdicts. The page shows one at once, and takes it back if the server could not store it.

import { get, post } from "./api.js";
import { $, button, clock, complain, toast } from "./dom.js";
import { FRAME, choose, emit, on, personOf, state } from "./state.js";

const history = [];
let queue = Promise.resolve();
let unsent = 0;

/** Runs after every change before it, so that the server sees them in the user's order. */
export function inOrder(job) {
  unsent += 1;
  const done = queue.then(job).finally(() => (unsent -= 1));
  queue = done.catch(() => {});
  return done;
}

function change(hit, values) {
  const { start, end, accepted } = hit;
  const { gloss, annotator } = state;
  const entry = { hit, before: { start, end, accepted }, gloss, annotator };
  history.push(entry);
  apply(hit, values);
  if (hit.accepted === null) return;
  const said = { ...hit, gloss, annotator };
  inOrder(async () => {
    try {
      entry.id = (await post("verdicts", said)).id;
      emit("stored");
    } catch (error) {
      if (history.includes(entry)) history.splice(history.indexOf(entry), 1);
      apply(hit, entry.before);
      toast(`Not stored: ${error.message}`, true);
    }
  });
}

function apply(hit, values) {
  Object.assign(hit, values);
  button("undo").disabled = !history.length;
  emit("changed", hit);
}

/** False while the hits for a newly typed gloss or annotator are on their way. */
const isSettled = () =>
  $("#label").value.trim() === state.gloss && $("#annotator").value.trim() === state.annotator;

export function judge(accepted) {
  const hit = state.chosen;
  if (!hit || !isSettled()) return;
  if (!state.gloss) {
    toast("Name the sign first: verdicts are kept under its gloss.");
    return $("#label").focus();
  }
  if (hit.accepted !== accepted) change(hit, { accepted });
  const unchecked = (other) => other.accepted === null;
  const next = state.hits.slice(state.hits.indexOf(hit)).find(unchecked);
  if (next) choose(next);
  else toast(state.more ? "That was the last on this list. N shows more." : "That was the last hit.");
}

export function nudge(edge, frames) {
  const hit = state.chosen;
  if (!hit) return;
  const time = Number((hit[edge] + frames * FRAME).toFixed(3));
  const { start, end } = { ...hit, [edge]: time };
  const fits = start >= 0 && end <= personOf(hit).video.duration + FRAME / 2;
  if (fits && end - start > FRAME / 2) change(hit, { [edge]: time });
}

export function undo() {
  const entry = history.pop();
  if (!entry) return toast("Nothing to undo.");
  return inOrder(async () => {
    try {
      if (entry.id) await post("undo", { id: entry.id, annotator: entry.annotator });
    } catch (error) {
      history.push(entry);
      throw error;
    }
    // The list may have been fetched anew since, with another object for the same sign.
    const { person, proposed } = entry.hit;
    const same = (hit) =>
      hit.person === person && Math.abs(hit.proposed[0] - proposed[0]) < 2.5 * FRAME;
    const filed = state.gloss === entry.gloss && state.annotator === entry.annotator;
    const listed = filed && state.hits.find(same);
    apply(listed || entry.hit, entry.before);
    if (listed) choose(listed);
    toast(`Undone: ${entry.gloss || "the change"} at ${clock(entry.before.start)}`);
    emit("stored");
  });
}

let counted = 0;

async function count() {
  const turn = ++counted;
  const { accepted, rejected } = await get("verdicts", { gloss: state.gloss, annotator: state.annotator });
  if (turn !== counted) return;
  $("#tally").textContent = accepted + rejected ? `${accepted} accepted, ${rejected} rejected` : "";
  $("#refine").disabled = accepted + rejected === 0 && !state.refined;
}

on("stored", () => count().catch(complain));
on("hits", () => count().catch(complain));
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
button("undo").disabled = true;
