// The list of hits. Only the cards in view hold a clip.

import { $, clock } from "./dom.js";
import { Loop, hitClip } from "./loop.js";
import { showMarks } from "./marks.js";
import { choose, corpus, isWeak, on, personOf, placeName, state } from "./state.js";

const cards = new Map();
const byElement = new WeakMap();
const calm = matchMedia("(prefers-reduced-motion: reduce)");

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    const card = byElement.get(target);
    if (!cards.has(card.hit)) continue;
    card.inView = isIntersecting;
    if (isIntersecting) card.loop.show(hitClip(card.hit));
    else card.loop.clear();
  }
});

function addCard(hit) {
  const item = $("#card").content.firstElementChild.cloneNode(true);
  const card = { hit, element: $(".card", item), loop: new Loop($("video", item)) };
  card.loop.active = !calm.matches;
  $(".rank", item).textContent = hit.rank;
  $(".where", item).textContent = $(".where", item).title = placeName(personOf(hit));
  card.element.addEventListener("click", () => choose(hit));
  cards.set(hit, card);
  byElement.set(card.element, card);
  watcher.observe(card.element);
  update(hit);
  return item;
}

function update(hit) {
  const card = cards.get(hit);
  if (!card) return;
  showMarks(card.element, hit);
  $(".time", card.element).textContent = clock(hit.start, 1);
  if (card.inView) card.loop.show(hitClip(hit));
}

function note() {
  const [best] = state.hits;
  const left = $("#unchecked").checked;
  if (!best) return left ? "No unchecked hits are left." : "There are no hits.";
  if (!corpus.calibrated) return "These scores rank the hits. They are not probabilities.";
  if (!isWeak(best)) return "";
  const under = `(under ${corpus.threshold.toFixed(2)})`;
  return left
    ? `The hits that are left are all weak ${under}.`
    : `Even the best hit is weak ${under}. The sign may not be in these videos.`;
}

/** Choose the hit `across` cards to the right and `down` rows below. */
export function move(across, down = 0) {
  const columns = getComputedStyle($("#hits")).gridTemplateColumns.split(" ").length;
  const hit = state.hits[state.hits.indexOf(state.chosen) + across + down * columns];
  if (hit) choose(hit);
}

export function focusChosen() {
  const card = cards.get(state.chosen);
  if (card) card.element.focus({ preventScroll: true });
  else document.activeElement.blur();
}

on("hits", () => {
  watcher.disconnect();
  cards.forEach((card) => card.loop.close());
  cards.clear();
  $("#hits").replaceChildren(...state.hits.map(addCard));
  $("#more").hidden = !state.more;
  $("#weak").textContent = note();
  $("#weak").classList.toggle("mild", !corpus.calibrated);
  $("#weak").hidden = !note();
});

on("chosen", () => {
  const following = document.activeElement.matches(".card, body");
  for (const { hit, element } of cards.values()) {
    element.setAttribute("aria-current", hit === state.chosen);
    element.tabIndex = hit === state.chosen ? 0 : -1;
  }
  // In a narrow window the list is under the stage, and scrolling to it would hide the videos.
  if ($(".scroller").scrollHeight > $(".scroller").clientHeight) {
    cards.get(state.chosen)?.element.scrollIntoView({ block: "nearest" });
  }
  if (following) focusChosen();
});

on("changed", update);
