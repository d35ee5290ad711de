// Saving the query or a hit as an example in the dictionary.

import { inOrder, post } from "./api.js";
import { complain, toast } from "./dom.js";
import { isNamed } from "./judging.js";
import { on, state, updateCorpus } from "./state.js";

async function keep(path, named, what) {
  const { saved } = await inOrder(() => post(path, named));
  if (!saved) return;
  toast(`${what} is now an example of ${named.gloss} in the dictionary.`);
  await updateCorpus();
}

const keepQuestion = ({ question, gloss }, first) =>
  keep(`queries/${question.id}/save`, { gloss, first }, "The query");

const keepSign = ({ person, start, end, rank }, gloss, first) =>
  keep("examples", { person, start, end, gloss, first }, `Hit ${rank}`);

export async function keepQuery() {
  if (!state.question.savable) return toast("The query is from the dictionary already.");
  if (isNamed()) await keepQuestion(state, false);
}

export async function keepHit() {
  if (!state.chosen || !isNamed()) return;
  if (state.chosen.accepted === false) return toast("You have rejected this hit, so it is not kept.");
  await keepSign(state.chosen, state.gloss, false);
}

// A query shows one sign: the one that its first verdict was about.
const firstGloss = new WeakMap();

// A sign that has been named and found must be searchable by that name from then on.
on("stored", (said) => {
  if (!said) return;
  const { question, gloss, chosen, accepted } = said;
  if (!firstGloss.has(question.asked)) firstGloss.set(question.asked, gloss);
  if (!accepted || !(question.savable || question.asked.word)) return;
  const showsIt = question.savable && firstGloss.get(question.asked) === gloss;
  (showsIt ? keepQuestion(said, true) : keepSign(chosen, gloss, true)).catch(complain);
});
