// A <video> that repeats a stretch of a clip, with a breath at the end so that the eye finds the start.

import { address, clip } from "./api.js";
import { $, say } from "./dom.js";
import { FRAME, personOf } from "./state.js";

const BREATH = 350;
const SLOW = 0.35;
const loops = new Set();
export const playback = { paused: false, slow: false };

export class Loop {
  constructor(video) {
    Object.assign(video, { muted: true, playsInline: true, disablePictureInPicture: true });
    Object.assign(this, { video, origin: 0, start: 0, end: Infinity, active: true, rested: null });
    this.screen = video.closest(".screen");
    video.addEventListener("loadeddata", () => this.screen.setAttribute("aria-busy", false));
    loops.add(this);
  }

  /** `origin` is when the clip at `path` begins, in the same seconds as `start` and `end`. */
  async show({ path, origin = 0, start = 0, end = Infinity }, urgent = false) {
    Object.assign(this, { origin, start, end });
    if (path === this.path) return this.rewind();
    this.clear();
    this.path = path;
    this.screen.setAttribute("aria-busy", true);
    try {
      let film = null;
      // A new list drops the clips that wait, and this one may be wanted all the same.
      while (!film && path === this.path) film = await clip(path, urgent);
      if (path !== this.path) return;
      URL.revokeObjectURL(this.video.src);
      this.video.src = URL.createObjectURL(film.blob);
      say($(".notice", this.screen), film.notice);
      this.rewind();
    } catch (error) {
      if (path !== this.path) return;
      this.clear();
      say($(".notice", this.screen), error.message);
    }
  }

  clear() {
    this.path = null;
    this.screen.setAttribute("aria-busy", false);
    $(".notice", this.screen).replaceChildren();
    if (!this.video.src) return;
    URL.revokeObjectURL(this.video.src);
    this.video.removeAttribute("src");
    this.video.load();
  }

  close() {
    this.clear();
    loops.delete(this);
  }

  get time() {
    return this.origin + this.video.currentTime;
  }

  seek(time) {
    // A little into the frame, so that rounding never shows the one before.
    this.video.currentTime = Math.max(time - this.origin, 0) + FRAME / 8;
  }

  rewind() {
    this.rested = null;
    this.seek(this.start);
  }

  tick(now, running) {
    const { video } = this;
    if (video.readyState < video.HAVE_CURRENT_DATA || video.seeking) return;
    const finished = video.ended || this.time >= this.end - FRAME / 2;
    const rate = playback.slow ? SLOW : 1;
    if (video.playbackRate !== rate) video.playbackRate = rate;
    if (!running || !this.active || finished) video.pause();
    else if (video.paused) video.play().catch(() => {});
    if (running && this.active && finished && now - (this.rested ??= now) > BREATH) this.rewind();
  }
}

/** A hit with room on both sides, cut on a grid so that small nudges need no new clip. */
export function hitClip(hit, context = false) {
  const room = context ? 3 : 0.6;
  const stretch = (beyond) => room + Math.ceil(Math.max(beyond - room / 2, 0));
  const onFrame = (time) => Number((Math.round(time / FRAME) * FRAME).toFixed(2));
  const [first, last] = hit.proposed;
  const origin = onFrame(Math.max(first - stretch(first - hit.start), 0));
  const limit = onFrame(Math.min(last + stretch(hit.end - last), personOf(hit).video.duration));
  const path = address("clip", { person: hit.person, start: origin, end: limit, whole: context });
  return { path, origin, limit, start: context ? origin : hit.start, end: context ? limit : hit.end };
}

function tick(now) {
  const running = !playback.paused && !document.querySelector("dialog[open], #review[hidden]");
  for (const loop of loops) loop.tick(now, running);
  requestAnimationFrame(tick);
}
requestAnimationFrame(tick);
