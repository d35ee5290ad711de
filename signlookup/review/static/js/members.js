// The members of a group, side by side. Only the cards in view hold a clip.

import { dropWaitingClips } from "./api.js";
import { $, clock } from "./dom.js";
import { Loop, hitClip } from "./loop.js";
import { showPlace } from "./marks.js";
import { personOf } from "./state.js";

const cards = new Map();
const calm = matchMedia("(prefers-reduced-motion: reduce)");

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes.filter(({ target }) => cards.has(target))) {
    const { member, loop } = cards.get(target);
    if (isIntersecting && personOf(member)) loop.show(hitClip({ ...member, proposed: [member.start, member.end] }));
    else loop.clear();
  }
});

function appearance({ gloss, status, own, leftOut }) {
  if (status === "disputed") return ["disputed", own === false ? `✕ You dispute ${gloss}` : `Disputed: ${gloss}`];
  if (status === "overruled") return ["disputed", `${gloss}, not yet in its file`];
  if (gloss) return ["accepted", `✓ ${gloss}`];
  return leftOut ? ["rejected", "✕ Left out"] : ["", ""];
}

function mark(card) {
  const { member } = cards.get(card);
  [card.dataset.verdict, $(".badge", card).textContent] = appearance(member);
  card.setAttribute("aria-pressed", member.gloss ? member.own !== false : !member.leftOut);
  card.disabled = member.status === "imported";
  card.parentElement.title = card.disabled ? "This gloss is imported. Correct it in its file." : "";
  $(".time", card).textContent = clock(member.start, 1);
  showPlace($(".where", card), member);
}

function makeCard(member, click) {
  const item = $("#member").content.firstElementChild.cloneNode(true);
  const [card, loop] = [$("button", item), new Loop($("video", item))];
  card.addEventListener("click", (event) => {
    click(cards.get(card).member, event);
    mark(card);
  });
  // For those who ask for less motion, only the card that they are on plays.
  loop.active = !calm.matches;
  for (const event of ["pointerenter", "pointerleave", "focus", "blur"]) {
    card.addEventListener(event, () => (loop.active = !calm.matches || /enter|focus/.test(event)));
  }
  cards.set(card, { member, loop });
  watcher.observe(card);
  return item;
}

const placesOf = (members) => members.map(({ person, start, end }) => [person, start, end]).join();

/** The cards of the same signs stay, so that they play on and keep the focus. */
export function showMembers(members, click) {
  if (placesOf(members) !== placesOf([...cards.values()].map(({ member }) => member))) {
    watcher.disconnect();
    cards.forEach(({ loop }) => loop.close());
    cards.clear();
    dropWaitingClips();
    $("#members").replaceChildren(...members.map((member) => makeCard(member, click)));
  }
  [...cards].forEach(([card, shown], place) => {
    shown.member = members[place];
    mark(card);
  });
}
