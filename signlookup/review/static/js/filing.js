// The gloss and the annotator under which verdicts go. Changing either leaves the list as it is.

import { loadAnnotator, rememberAnnotator } from "./annotator.js";
import { inBatches, post, readInOrder } from "./api.js";
import { $, complain, toast } from "./dom.js";
import { focusChosen } from "./grid.js";
import { emit, isUnchecked, personOf, state } from "./state.js";

const editedAt = new WeakMap();
let edits = 0;

export const editCount = () => edits;

/** A change by the user, which no answer that was asked for earlier may overwrite. */
export function edit(hit, values) {
  editedAt.set(hit, ++edits);
  mark(hit, values);
}

function mark(hit, values) {
  if (Object.keys(values).every((key) => hit[key] === values[key])) return;
  Object.assign(hit, values);
  emit("changed", hit);
}

/** Shows the stored verdicts on these hits, by default on all that are listed. */
export function remark(hits = state.hits) {
  const { gloss, annotator } = state;
  const asked = edits;
  return readInOrder(async () => {
    for (const batch of inBatches(hits.filter(personOf))) {
      const places = batch.map(({ person, proposed }) => [person, ...proposed]);
      const marks = await post("verdicts/of", { hits: places, gloss, annotator });
      if (gloss !== state.gloss || annotator !== state.annotator) return;
      batch.forEach((hit, place) => {
        if (editedAt.get(hit) > asked) return;
        mark(hit, isUnchecked(marks[place]) ? { accepted: null } : marks[place]);
      });
    }
  }).catch(complain);
}

export function fileUnder(gloss) {
  state.gloss = gloss;
  if ($("#label").value.trim() !== gloss) $("#label").value = gloss;
}

/** As the focus leaves a box, so that the very next key or click files under the new name. */
function readNames() {
  const gloss = $("#label").value.trim();
  const annotator = $("#annotator").value.trim() || state.annotator;
  $("#annotator").value = annotator;
  if (gloss === state.gloss && annotator === state.annotator) return;
  const isOther = annotator !== state.annotator;
  Object.assign(state, { gloss, annotator });
  if (isOther) rememberAnnotator(annotator);
  for (const hit of state.hits) {
    const [start, end] = isOther && !isUnchecked(hit) ? hit.proposed : [hit.start, hit.end];
    mark(hit, { start, end, accepted: null });
  }
  emit("filed");
  remark();
}

let afterNaming = null;

/** Asks for the gloss, and calls `then` if the user gives one with Enter. */
export function askForName(then) {
  toast("Name the sign first, and press Enter.");
  $("#label").focus();
  afterNaming = then;
}

export async function showAnnotator() {
  $("#annotator").value = state.annotator = await loadAnnotator();
}

for (const [box, name] of [[$("#label"), "gloss"], [$("#annotator"), "annotator"]]) {
  box.addEventListener("keydown", ({ key }) => key === "Escape" && (box.value = state[name]));
  box.addEventListener("blur", readNames);
  box.form.addEventListener("submit", (event) => {
    event.preventDefault();
    const then = afterNaming;
    focusChosen();
    if (then && state.gloss) Promise.resolve(then()).catch(complain);
  });
}
$("#label").addEventListener("blur", () => (afterNaming = null));
