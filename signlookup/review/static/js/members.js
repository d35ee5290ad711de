// The members of a group, side by side. Only the cards in view hold a clip.

import { dropWaitingClips } from "./api.js";
import { $, clock } from "./dom.js";
import { Loop, hitClip } from "./loop.js";
import { showPlace } from "./marks.js";

const cards = new Map();
const calm = matchMedia("(prefers-reduced-motion: reduce)");

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes.filter(({ target }) => cards.has(target))) {
    const { member, loop } = cards.get(target);
    if (isIntersecting) loop.show(hitClip({ ...member, proposed: [member.start, member.end] }));
    else loop.clear();
  }
});

function makeCard(member, isKept, toggle) {
  const item = $("#member").content.firstElementChild.cloneNode(true);
  const [card, loop] = [$("button", item), new Loop($("video", item))];
  const mark = () => {
    card.setAttribute("aria-pressed", isKept(member));
    card.dataset.verdict = member.gloss ? "accepted" : isKept(member) ? "" : "rejected";
    $(".badge", card).textContent = member.gloss ? `✓ ${member.gloss}` : isKept(member) ? "" : "✕ Left out";
  };
  mark();
  card.disabled = Boolean(member.gloss);
  $(".time", card).textContent = clock(member.start, 1);
  showPlace($(".where", card), member);
  card.addEventListener("click", () => {
    toggle(member);
    mark();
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

/** A click on a member calls `toggle`, which changes what `isKept` says of it. */
export function showMembers(members, isKept, toggle) {
  watcher.disconnect();
  cards.forEach(({ loop }) => loop.close());
  cards.clear();
  dropWaitingClips();
  $("#members").replaceChildren(...members.map((member) => makeCard(member, isKept, toggle)));
}
