// Marking a sign in a corpus video, which plays as a chain of short clips.

import { address, clip } from "./api.js";
import { $, clock, isTyping, keyOf, openDialog } from "./dom.js";
import { askSpan } from "./search.js";
import { FRAME, corpus, personOf, signerName, state } from "./state.js";

const PIECE = 6;
const dialog = $("#span");
const [video, problem, seekBar] = ["video", ".problem", "#span-seek"].map((part) => $(part, dialog));
let [person, frame, playing, marks, wanted, loaded] = [null, 0, false, {}, null, null];

const lastFrame = () => Math.max(Math.round(person.video.duration / FRAME) - 1, 0);
const pieceOf = (number) => Math.floor((number + 0.5) * FRAME / PIECE) * PIECE;
const path = (start) => address("clip", { person: person.id, start, end: start + PIECE, whole: true });

export function openSpan() {
  const videos = [...corpus.videos.values()];
  $("#span-video").replaceChildren(...videos.map(({ id, name }) => new Option(name, id)));
  const hit = $("#review").hidden ? null : state.chosen;
  openDialog(dialog);
  showVideo(hit ? personOf(hit) : videos[0].people[0], hit?.start);
}

function showVideo(chosen, time = chosen.start) {
  const { id, people } = chosen.video;
  $("#span-video").value = id;
  $("#span-person").replaceChildren(...people.map((one) => new Option(signerName(one), one.id)));
  $("#span-person").hidden = $(".outline", dialog).hidden = people.length < 2;
  showPerson(chosen);
  seekBar.max = lastFrame() * FRAME;
  marks = {};
  showMarks();
  play(false);
  go(Math.round(time / FRAME));
}

function showPerson(chosen) {
  person = chosen;
  $("#span-person").value = person.id;
  const [left, top, right, bottom] = person.box;
  const inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`);
  $(".outline", dialog).style.inset = inset.join(" ");
}

function showTime() {
  seekBar.value = frame * FRAME;
  seekBar.setAttribute("aria-valuetext", clock(frame * FRAME));
  if (document.activeElement !== $("#span-now")) $("#span-now").value = clock(frame * FRAME);
}

async function go(number) {
  frame = Math.min(Math.max(number, 0), lastFrame());
  showTime();
  const start = pieceOf(frame);
  const piece = (wanted = path(start));
  if (piece !== loaded) {
    video.pause();
    const blob = await clip(piece, true).catch((error) => void (problem.textContent = error.message));
    if (!blob || piece !== wanted || piece === loaded) return;
    URL.revokeObjectURL(video.src);
    video.src = URL.createObjectURL(blob);
    loaded = piece;
    if (start + PIECE < person.video.duration) clip(path(start + PIECE)).catch(() => {});
  }
  video.currentTime = (frame + 0.25) * FRAME - start;
  if (playing) video.play().catch(() => {});
}

function play(value) {
  playing = value;
  $("#span-play").setAttribute("aria-pressed", playing);
  if (playing) go(frame).then(follow);
  else video.pause();
}

function follow() {
  if (!playing) return;
  if (loaded === wanted && !video.paused && !video.seeking) {
    const start = pieceOf(frame);
    frame = Math.round(start / FRAME) + Math.floor(Math.min(video.currentTime, PIECE - FRAME / 2) / FRAME);
    showTime();
  }
  requestAnimationFrame(follow);
}

function mark(edge) {
  marks[edge] = Number(((frame + (edge === "end")) * FRAME).toFixed(2));
  showMarks();
}

function showMarks() {
  for (const edge of ["start", "end"]) {
    $(`#span-${edge} span`).textContent = edge in marks ? clock(marks[edge]) : "here";
  }
  $("#span-search").disabled = !(marks.end > marks.start);
  problem.textContent = marks.end <= marks.start ? "The end must come after the start." : "";
}

async function search() {
  if ($("#span-search").disabled) return;
  try {
    await askSpan({ person: person.id, ...marks });
    dialog.close();
  } catch (error) {
    problem.textContent = error.message;
  }
}

function step(event, direction) {
  play(false);
  go(frame + direction * (event.shiftKey ? 1 / FRAME : 1));
}

dialog.addEventListener("keydown", (event) => {
  const onButton = event.target.matches("button");
  const action = {
    arrowleft: () => step(event, -1),
    arrowright: () => step(event, 1),
    i: () => mark("start"),
    o: () => mark("end"),
    " ": !onButton && (() => play(!playing)),
    enter: !onButton && search,
  }[keyOf(event)];
  if (!action || isTyping(event)) return;
  event.preventDefault();
  action();
});
dialog.addEventListener("close", () => play(false));
video.muted = true;
video.addEventListener("loadedmetadata", () => {
  video.parentElement.style.setProperty("--shape", video.videoWidth / video.videoHeight);
});
video.addEventListener("ended", () => {
  const next = Math.round((pieceOf(frame) + PIECE) / FRAME);
  if (playing && next <= lastFrame()) go(next);
  else play(false);
});
seekBar.addEventListener("input", () => {
  play(false);
  $("#span-now").value = clock(Number(seekBar.value));
});
seekBar.addEventListener("change", () => go(Math.round(seekBar.value / FRAME)));
$("#span-now").addEventListener("change", ({ target }) => {
  const time = target.value.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  seekBar.focus();
  go(Number.isFinite(time) ? Math.round(time / FRAME) : frame);
});
$("#span-video").addEventListener("change", ({ target }) => {
  showVideo(corpus.videos.get(Number(target.value)).people[0]);
});
$("#span-person").addEventListener("change", ({ target }) => {
  showPerson(corpus.people.get(Number(target.value)));
  go(frame);
});
$("#span-play").addEventListener("click", () => play(!playing));
$("#span-start").addEventListener("click", () => mark("start"));
$("#span-end").addEventListener("click", () => mark("end"));
$("#span-search").addEventListener("click", search);
