// Saving the query or a hit as an example in the dictionary.

import { toast } from "./dom.js";
import { askForName } from "./filing.js";
import { filesAs, isAimed } from "./judging.js";
import { isAwaitingList, restore } from "./search.js";
import { state, updateCorpus } from "./state.js";
import { storeStep } from "./undo.js";

async function keep(path, place, name) {
  const view = { ...state };
  const { gloss, annotator } = view;
  const step = {
    annotator,
    what: `keeping ${name.toLowerCase()} as an example of ${gloss}`,
    isInSight: () => filesAs(view),
    bringBack: () => restore(view, true),
  };
  await storeStep(step, path, { ...place, gloss, annotator });
  toast(`${name} is now an example of ${gloss} in the dictionary.`);
  await updateCorpus();
}

export async function keepQuery() {
  if (isAwaitingList()) return;
  if (!state.question.savable) return toast("Only a clip, a recording or a span can be kept.");
  if (!state.gloss) return askForName(keepQuery);
  await keep(`queries/${state.question.id}/save`, {}, "The query");
}

export async function keepHit() {
  if (!isAimed()) return;
  if (!state.gloss) return askForName(keepHit);
  const { person, start, end, rank } = state.chosen;
  await keep("examples", { person, start, end }, `Hit ${rank}`);
}
