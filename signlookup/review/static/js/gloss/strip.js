// The timeline of the stretch: its signs, what is finished, and the text.

import { $, clock, element } from "../dom.js";
import { on } from "../state.js";
import { addSign, moveEdge, onFrame, rangeOf } from "./editing.js";
import { clipOf, player } from "./stage.js";
import { act, find, isToken, overlap, select, work } from "./work.js";

// In pixels a second. A sign of the usual length then has room for a gloss of ten letters.
const SCALE = 190;
const strip = $("#strip");
const lanes = $("#lanes");
let origin = 0;
let isNew = true;

function put(piece, { start, end }) {
  piece.style.setProperty("--from", start - origin);
  piece.style.setProperty("--length", end - start);
  return piece;
}

const timeAt = ({ clientX }) => onFrame(origin + (clientX - lanes.getBoundingClientRect().left) / SCALE);

function handle(block, sign, edge) {
  const grip = element("i");
  grip.dataset.edge = edge;
  grip.addEventListener("pointerdown", ({ pointerId }) => {
    const [least, most] = rangeOf(sign, edge);
    const within = (event) => Math.min(Math.max(timeAt(event), least), most);
    grip.setPointerCapture(pointerId);
    grip.onpointermove = (event) => put(block, { ...sign, [edge]: within(event) });
    grip.onpointerup = (event) => {
      grip.onpointermove = grip.onpointerup = null;
      const time = within(event);
      act(() => moveEdge(edge, time)).then(draw);
    };
  });
  return grip;
}

function kindOf(sign) {
  if (!isToken(sign)) return "proposal";
  if (sign.disputed) return "disputed";
  return sign.file ? "imported" : sign.placeholder ? "placeholder" : "token";
}

function blockOf(sign, lane) {
  const block = put(element("div"), sign);
  const isInside = work.signs.includes(sign);
  block.className = `sign ${kindOf(sign)}${isInside ? "" : " outside"}`;
  block.style.setProperty("--lane", lane);
  block.title = sign.gloss ?? "";
  block.ariaCurrent = sign === work.current;
  block.append(element("bdi", sign.gloss ?? ""), ...(sign.hand ? [element("small", sign.hand)] : []));
  if (sign === work.current && !sign.file) block.append(handle(block, sign, "start"), handle(block, sign, "end"));
  else if (isInside) block.addEventListener("click", () => act(() => select(find(sign))));
  return block;
}

function draw() {
  const { stretch, tokens, proposals, finished, text, current } = work;
  const clip = clipOf(stretch);
  const cut = (start, end) => ({ start: Math.max(start, clip.origin), end: Math.min(end, clip.limit) });
  origin = clip.origin;
  strip.style.setProperty("--scale", `${SCALE}px`);
  strip.style.setProperty("--seconds", clip.limit - origin);

  const ticks = [];
  for (let start = Math.ceil(origin); start < clip.limit - 0.3; start += 1) {
    ticks.push(put(element("span", clock(start, 0)), { start, end: start + 0.3 }));
  }
  const done = finished.map((span) => Object.assign(put(element("i"), cut(...span)), { title: "Glossed in full" }));
  $("#ruler").replaceChildren(...ticks, ...done);

  const lastIn = [];
  const blocks = [...tokens, ...proposals].sort((a, b) => a.start - b.start).map((sign) => {
    const free = lastIn.findIndex((last) => overlap(last, sign) < 0.07);
    const lane = free < 0 ? lastIn.length : free;
    lastIn[lane] = sign;
    return blockOf(sign, lane);
  });
  lanes.style.setProperty("--lanes", lastIn.length || 1);
  lanes.replaceChildren(Object.assign(put(element("div"), stretch), { className: "stretch" }), ...blocks);

  const pieces = text.filter(([start, end]) => end > origin && start < clip.limit).map(([start, end, words]) => {
    const piece = Object.assign(put(element("p"), cut(start, end)), { title: words });
    piece.append(element("bdi", words));
    return piece;
  });
  $("#captions").replaceChildren(...pieces);
  if (current) reveal((current.start + current.end) / 2);
}

/** The timeline stands still while it can, so that the eye keeps its place. */
function reveal(time) {
  const [x, width] = [(time - origin) * SCALE, strip.clientWidth];
  const isInView = x > strip.scrollLeft + 0.15 * width && x < strip.scrollLeft + 0.75 * width;
  if (isNew || !isInView) strip.scrollLeft = x - 0.3 * width;
  isNew = false;
}

function followPlayer() {
  if (work.stretch && player.video.readyState) {
    $("#playhead").style.setProperty("--from", player.time - origin);
    if (!work.current && !player.video.paused && !strip.matches(":hover")) reveal(player.time);
  }
  requestAnimationFrame(followPlayer);
}

lanes.addEventListener("dblclick", (event) => {
  const time = timeAt(event);
  if (!event.target.closest(".sign")) act(() => addSign(time));
});
on("stretch", () => (isNew = true));
on("signs", draw);
requestAnimationFrame(followPlayer);
