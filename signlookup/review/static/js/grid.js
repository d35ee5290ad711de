// The list of hits. Only the cards in view hold a clip.

import { dropWaitingClips } from "./api.js";
import { $, clock } from "./dom.js";
import { Loop, hitClip } from "./loop.js";
import { showMarks, showPlace } from "./marks.js";
import { choose, on, state } from "./state.js";
import { showTags } from "./surroundings.js";

const cards = new Map();
const byElement = new WeakMap();
const calm = matchMedia("(prefers-reduced-motion: reduce)");

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    const card = byElement.get(target);
    if (cards.get(card.hit) !== card) continue;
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
  describe(card);
  card.element.addEventListener("click", () => choose(hit));
  cards.set(hit, card);
  byElement.set(card.element, card);
  watcher.observe(card.element);
  update(hit);
  return item;
}

function describe({ hit, element }) {
  showPlace($(".where", element), hit);
  showTags(element, hit);
}

function update(hit) {
  const card = cards.get(hit);
  if (!card) return;
  showMarks(card.element, hit);
  $(".time", card.element).textContent = clock(hit.start, 1);
  if (card.inView) card.loop.show(hitClip(hit));
}

/** Choose the hit `across` cards to the right and `down` rows below. */
export function move(across, down = 0) {
  const columns = getComputedStyle($("#hits")).gridTemplateColumns.split(" ").length;
  const hit = state.hits[state.hits.indexOf(state.chosen) + across + down * columns];
  if (hit) choose(hit);
}

export function focusChosen() {
  const card = state.page === "review" && cards.get(state.chosen);
  if (card) card.element.focus({ preventScroll: true });
  else document.activeElement.blur();
}

on("hits", () => {
  const shown = [...cards.keys()];
  if (!shown.every((hit, place) => hit === state.hits[place])) {
    watcher.disconnect();
    cards.forEach((card) => card.loop.close());
    cards.clear();
    $("#hits").replaceChildren();
    $(".scroller").scrollTop = 0;
    dropWaitingClips();
  }
  $("#hits").append(...state.hits.slice(cards.size).map(addCard));
  $("#more").hidden = !state.more;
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
on("saving", (hit) => cards.has(hit) && showMarks(cards.get(hit).element, hit));
on("described", () => cards.forEach(describe));
