// The imported glosses and text at a hit. Their room is kept, so that no hit moves the buttons.

import { $, element } from "./dom.js";
import { corpus } from "./state.js";

export function showSurroundings(hit) {
  $("#surroundings").hidden = !(corpus.hasGlosses || corpus.hasText);
  $("#hit-glosses").parentElement.hidden = !corpus.hasGlosses;
  $("#hit-text").parentElement.hidden = !corpus.hasText;
  const [before, at, after] = hit?.around ?? [[], [], []];
  const here = at.length ? at.map((gloss) => element("mark", gloss)) : [element("i", "not glossed")];
  const beside = (glosses) => glosses.map((gloss) => element("bdi", gloss));
  $("#hit-glosses").replaceChildren(...(hit ? [...beside(before), ...here, ...beside(after)] : []));
  $("#hit-text").replaceChildren(hit?.text ?? element("i", hit ? "none here" : ""));
  $("#hit-text").title = hit?.text ?? "";
  $("#hit-word").hidden = !hit?.text || hit.word === null;
  $("#hit-word").textContent = hit?.word ? "✓ has the word" : "lacks the word";
  $("#hit-word").classList.toggle("found", Boolean(hit?.word));
}

/** On a card: the gloss that is there already, and whether the text has the word. */
export function showTags(screen, { glossed, word }) {
  const tags = [glossed && element("bdi", glossed), word && element("b", "✓ word")];
  $(".tags", screen).replaceChildren(...tags.filter(Boolean));
}
