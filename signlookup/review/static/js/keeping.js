// Saving the query or a hit as an example in the dictionary.

import { inOrder, post } from "./api.js";
import { complain, toast } from "./dom.js";
import { isNamed } from "./judging.js";
import { loadCorpus, on, state } from "./state.js";

async function keep(path, named, what) {
  const { saved } = await inOrder(() => post(path, named));
  if (!saved) return;
  toast(`${what} is now an example of ${named.gloss} in the dictionary.`);
  await loadCorpus();
}

const keepQuestion = ({ question, gloss }, first) =>
  keep(`queries/${question.id}/save`, { gloss, first }, "The query");

export async function keepQuery() {
  if (!state.question.savable) return toast("The query is from the dictionary already.");
  if (isNamed()) await keepQuestion(state, false);
}

export async function keepHit() {
  if (!state.chosen || !isNamed()) return;
  const { person, start, end, accepted, rank } = state.chosen;
  if (accepted === false) return toast("You have rejected this hit, so it is not kept.");
  await keep("examples", { person, start, end, gloss: state.gloss }, `Hit ${rank}`);
}

// A sign that has been named and found must be searchable by that name from then on.
const offered = new Set();
on("stored", (said) => {
  if (!said?.accepted || !said.question.savable || offered.has(said.gloss)) return;
  offered.add(said.gloss);
  keepQuestion(said, true).catch((error) => {
    offered.delete(said.gloss);
    complain(error);
  });
});
