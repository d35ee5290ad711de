// The query and the chosen hit, side by side.

import { clip } from "./api.js";
import { $, button, clock, followShape, showBox } from "./dom.js";
import { Loop, hitClip, playback } from "./loop.js";
import { showMarks, showPlace } from "./marks.js";
import { FRAME, boxAt, on, personOf, state } from "./state.js";
import { showSurroundings } from "./surroundings.js";

const query = new Loop($("#query-video"));
const chosen = new Loop($("#hit-video"));
let question = null;
let example = 0;
let context = false;
let shown = null;

function showQuery() {
  if (question !== state.question) [question, example] = [state.question, 0];
  const { id, name, clips, savable, used, duration } = question;
  button("trim").hidden = button("keepQuery").hidden = !savable;
  $("#used").hidden = !used;
  if (used) {
    const [start, end] = used;
    $("#used .badge").textContent = `${start.toFixed(2)}–${end.toFixed(2)} of ${duration.toFixed(1)} s`;
    $("#used i").style.inset = `0 ${100 - (100 * end) / duration}% 0 ${(100 * start) / duration}%`;
  }
  $("#query-name").textContent = $("#query-name").title = name;
  $("#next-example").hidden = clips < 2;
  $("#next-example").textContent = `${example + 1} of ${clips} ›`;
  $("#query-word").textContent = question.asked.word ?? "";
  button("mirror").hidden = !clips;
  if (question.asked.word) query.clear();
  else query.show({ path: `queries/${id}/clips/${example}` }, true);
}

function describeHit() {
  showPlace($("#hit-name"), state.chosen);
  showSurroundings(state.chosen);
}

function showHit() {
  const hit = state.chosen;
  showMarks($("#hit-side"), hit);
  $("#hit-rank").textContent = hit ? `Hit ${hit.rank}` : "No hit";
  describeHit();
  $("#hit-screen .outline").hidden = !(hit && context && personOf(hit).video.people.length > 1);
  if (hit) showBox($("#hit-screen .outline"), boxAt(personOf(hit), (hit.start + hit.end) / 2));
  $("#hit-start").textContent = hit ? clock(hit.start) : "";
  $("#hit-end").textContent = hit ? clock(hit.end) : "";
  $("#strip").hidden = !hit;
  for (const control of document.querySelectorAll(".verdicts button, .edge button, #hit-side button")) {
    control.disabled = !hit;
  }
  shown = hit && hitClip(hit, context);
  if (!hit) return chosen.clear();
  chosen.show(shown, true);
  Object.assign($("#strip-sign").style, {
    left: along(hit.start),
    right: `calc(100% - ${along(hit.end)})`,
  });
  const next = state.hits[state.hits.indexOf(hit) + 1];
  if (next) clip(hitClip(next, context).path).catch(() => {});
}

const along = (time) => `${(100 * (time - shown.origin)) / (shown.limit - shown.origin)}%`;

function followPlayback() {
  const { time } = chosen;
  if (shown) $("#strip-now").style.left = along(Math.min(time, shown.limit));
  const inSign = state.chosen && context && time >= state.chosen.start && time < state.chosen.end;
  $("#hit-screen").classList.toggle("in-sign", Boolean(inSign));
  requestAnimationFrame(followPlayback);
}

export function nextExample() {
  example = (example + 1) % Math.max(state.question.clips, 1);
  showQuery();
}

export function mirror() {
  button("mirror").setAttribute("aria-pressed", query.video.classList.toggle("mirrored"));
}

export function toggle(setting, value = !playback[setting]) {
  playback[setting] = value;
  button(setting === "paused" ? "pause" : setting).setAttribute("aria-pressed", value);
}

export function toggleContext() {
  context = !context;
  button("context").setAttribute("aria-pressed", context);
  showHit();
}

export function step(frames) {
  toggle("paused", true);
  chosen.seek((Math.floor(chosen.time / FRAME) + frames) * FRAME);
}

/** While paused, show the frame that a boundary has just moved to. */
export function showEdge(edge) {
  const hit = state.chosen;
  if (playback.paused && hit) chosen.seek(edge === "start" ? hit.start : hit.end - FRAME);
}

on("hits", showQuery);
on("chosen", () => {
  showHit();
  query.rewind();
});
on("changed", (hit) => hit === state.chosen && showHit());
on("saving", (hit) => hit === state.chosen && showMarks($("#hit-side"), hit));
on("described", describeHit);
followShape(chosen.video);
followPlayback();
