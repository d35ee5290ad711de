// A hit's score and verdict, as both the stage and the cards show them.

import { $ } from "./dom.js";
import { corpus, isWeak, state, verdictOf } from "./state.js";

const BADGES = { accepted: "✓ Accepted", rejected: "✕ Rejected", "": "" };

export function showMarks(root, hit) {
  root.dataset.verdict = verdictOf(hit);
  $(".badge", root).textContent = BADGES[verdictOf(hit)];
  const score = $(".score", root);
  score.hidden = !hit;
  if (!hit) return;
  score.textContent = hit.score.toFixed(2) + (isWeak(hit) ? " weak" : "");
  score.classList.toggle("weak", isWeak(hit));
  score.title = corpus.calibrated && !state.refined
    ? "The model's estimate of the chance that this is the sign"
    : "Likeness to the query, not a probability";
}
