// The imported glosses and text at a hit. Their room is kept, so that no hit moves the buttons.

import { inBatches, post } from "./api.js";
import { $, element, several, toast } from "./dom.js";
import { corpus, emit, on, splitWords, state } from "./state.js";

// A mark is [start, end, same]: a word of the text that is the one sought, or only begins like it.
const hasWord = (hit) => Boolean(hit?.marks?.some(([, , same]) => same));

function showText(hit) {
  // The server counts whole characters, of which a string's own positions split some in two.
  const [box, letters] = [$("#hit-text"), [...(hit?.text ?? "")]];
  const parts = [];
  let done = 0;
  for (const [start, end, same] of hit?.marks ?? []) {
    if (start < done || same !== hasWord(hit)) continue;
    parts.push(letters.slice(done, start).join(""), element("mark", letters.slice(start, end).join("")));
    done = end;
  }
  box.replaceChildren(...parts, hit?.text ? letters.slice(done).join("") : element("i", hit ? "none here" : ""));
  box.title = hit?.text ?? "";
  box.classList.toggle("found", hasWord(hit));
  const [first, label] = [$("mark", box), $("#hit-word")];
  label.hidden = !(hit?.text && hit.marks);
  label.textContent = hasWord(hit) ? "✓ has the word" : first ? "has a similar word" : "lacks the word";
  label.classList.toggle("found", hasWord(hit));
  box.scrollTop = first?.offsetTop ?? 0;
}

export function showSurroundings(hit) {
  $("#surroundings").hidden = !(corpus.hasGlosses || corpus.hasText);
  $("#hit-glosses").parentElement.hidden = !corpus.hasGlosses;
  $("#hit-text").parentElement.hidden = !corpus.hasText;
  const [before, at, after] = hit?.around ?? [[], [], []];
  const here = at.length ? at.map((gloss) => element("mark", gloss)) : [element("i", "not glossed")];
  const beside = (glosses) => glosses.map((gloss) => element("bdi", gloss));
  $("#hit-glosses").replaceChildren(...(hit ? [...beside(before), ...here, ...beside(after)] : []));
  showText(hit);
}

/** On a card: the gloss that is there already, and whether the text has the word. */
export function showTags(screen, hit) {
  const tags = [hit.glossed && element("bdi", hit.glossed), hasWord(hit) && element("b", "✓ word")];
  $(".tags", screen).replaceChildren(...tags.filter(Boolean));
}

/** When the index has changed, the list keeps its order, and only what is said of each hit is new. */
async function describeAgain() {
  if (state.page !== "review" || state.version === corpus.version) return;
  const { hits, question, words } = state;
  state.version = corpus.version;
  emit("described");
  for (const batch of inBatches(hits)) {
    const places = batch.map(({ person, proposed }) => [person, ...proposed]);
    const found = await post("surroundings", { query: question.id, words: splitWords(words), hits: places });
    batch.forEach((hit, place) => Object.assign(hit, found[place]));
  }
  if (state.page === "review") emit("described");
}

// Whatever keeps this from working is reported by the next search or verdict.
for (const event of ["overview", "hits"]) on(event, () => describeAgain().catch(() => {}));
on("overview", (gone) => {
  if (gone && state.page === "review") toast(`A video has left the index, and ${several(gone, "hit")} with it.`);
});
