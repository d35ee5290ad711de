// The video of the stretch, which loops on the current sign, and the words about that sign.

import { address } from "../api.js";
import { $, clock, element, several } from "../dom.js";
import { Loop, playback } from "../loop.js";
import { corpus, emit, on } from "../state.js";
import { onFrame } from "./editing.js";
import { isFinished, isToken, overlap, work } from "./work.js";

export const AROUND = 2;
const TEXT_LAG = 1;
export const player = new Loop($("#player video"));
export const view = { inContext: false };
let played = null;

/** One clip holds the whole stretch, so that going to another sign needs no new one. */
export function clipOf({ person, start, end }) {
  const origin = onFrame(Math.max(start - AROUND, 0));
  const limit = onFrame(Math.min(end + AROUND, corpus.people.get(person).video.duration));
  return { path: address("clip", { person, start: origin, end: limit }), origin, limit };
}

function play() {
  const { current, stretch } = work;
  const clip = clipOf(stretch);
  const room = current && view.inContext ? AROUND : 0;
  const { start, end } = current ?? stretch;
  const now = { ...clip, start: Math.max(start - room, clip.origin), end: Math.min(end + room, clip.limit) };
  if (JSON.stringify(now) === JSON.stringify(played)) return;
  const onlyTheEnd = now.path === played?.path && now.start === played.start;
  played = now;
  player.show(now, true);
  // Whoever moves the end wants to see it.
  if (onlyTheEnd && playback.paused) player.seek(now.end - 0.04);
}

export function toggle(setting) {
  const settings = setting in view ? view : playback;
  settings[setting] = !settings[setting];
  play();
  emit("playback");
}

function describe(sign) {
  const hands = { left: "left hand", right: "right hand", both: "both hands", dominant: "dominant hand", other: "other hand" };
  const others = sign.others?.join(", ");
  return [
    `${clock(sign.start)}–${clock(sign.end)}`,
    hands[sign.hand],
    sign.file && `from ${sign.file}`,
    others && `by ${others}${sign.isOwn ? " and you" : ""}`,
    sign.disputed && "disputed, so it does not count",
  ];
}

function showEnding() {
  const { proposals, signs } = work;
  const disputed = signs.filter((sign) => sign.disputed).length;
  const [title, advice, action] = proposals.length
    ? [`${several(proposals.length, "sign")} left`, "Each needs a gloss or a placeholder, or must be dropped.", "Go to the first"]
    : isFinished()
      ? ["This stretch is glossed in full", "You can still go back to a sign, and correct it.", "Next unglossed stretch"]
      : [
          signs.length ? "Is every sign here glossed?" : "Does nobody sign here?",
          "Watch the stretch once more. When you finish it, it counts as glossed in full, and so goes into rates, evaluation and training." +
            (disputed ? " A disputed sign is left out, and stays unglossed until you agree on it." : ""),
          "Finish and go on",
        ];
  $("#ending h2").textContent = title;
  $("#transcript").replaceChildren(...signs.map((sign) => element("bdi", sign.gloss ?? "…")));
  $("#ending p").textContent = advice;
  $("#ending span").textContent = action;
  $("#reopen").hidden = !work.finished.some(([start, end]) => overlap(work.stretch, { start, end }) > 0.05);
}

function showText(sign) {
  const pieces = work.text.map(([start, end, words]) => ({ start, end: end + TEXT_LAG, words }));
  const near = pieces.filter((piece) => overlap(piece, sign) > -TEXT_LAG);
  const worded = near.flatMap((piece) => [element(overlap(piece, sign) > 0 ? "b" : "span", piece.words), " "]);
  $("#near-text").replaceChildren(...worded);
  const nearest = near.toSorted((a, b) => overlap(b, sign) - overlap(a, sign))[0];
  const line = $("#near-text").children[near.indexOf(nearest)];
  $("#near-text").scrollTop = line?.offsetTop ?? 0;
}

on("signs", () => {
  const { current, signs, text } = work;
  const number = `Sign ${signs.indexOf(current) + 1} of ${signs.length}`;
  const name = current && (isToken(current) ? (current.placeholder ? "Placeholder" : current.gloss) : number);
  $("#about b").textContent = name ?? "The whole stretch";
  $("#about b + span").textContent = current ? describe(current).filter(Boolean).join(" · ") : several(signs.length, "sign");
  const wasHidden = $("#typed").hidden;
  $("#ending").hidden = Boolean(current);
  $("#typed").hidden = $("#choices").hidden = !current;
  $("#near-text").hidden = !current || !text.length;
  if (current) showText(current);
  else showEnding();
  if (current && wasHidden && document.activeElement !== $("#annotator")) $("#typed").focus();
  play();
});

on("saving", () => ($("#saving").textContent = work.pending ? "Saving…" : ""));
