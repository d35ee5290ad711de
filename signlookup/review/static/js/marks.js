// A hit's place, score and verdict, as both the stage and the cards show them.

import { $ } from "./dom.js";
import { isCalibrated, isWeak, personOf, placeName, state, verdictOf, whoIs } from "./state.js";

const BADGES = { accepted: "✓ Accepted", rejected: "✕ Rejected", saving: "Saving…", "": "" };

export function showPlace(place, hit) {
  const person = hit && personOf(hit);
  $(".file", place).textContent = person?.video.name ?? "";
  $(".signer", place).textContent = person ? whoIs(person) : "";
  place.title = person ? placeName(person) : "";
}

export function showMarks(root, hit) {
  root.dataset.verdict = hit?.saving ? "saving" : verdictOf(hit);
  $(".badge", root).textContent = BADGES[root.dataset.verdict];
  const score = $(".score", root);
  score.hidden = hit?.score == null;
  if (score.hidden) return;
  score.textContent = hit.score.toFixed(2) + (isWeak(hit) ? " weak" : "");
  score.classList.toggle("weak", isWeak(hit));
  score.title = isCalibrated() && !state.refined
    ? "The model's estimate of the chance that this is the sign"
    : "Likeness to the query, not a probability";
}
