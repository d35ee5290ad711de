// A video of any length, which plays as a chain of short clips and knows which frame it shows.

import { clip, hasClip } from "./api.js";
import { $, complain, say } from "./dom.js";
import { FRAME } from "./state.js";

const PIECE = 150;
const seconds = (frames) => Number((frames * FRAME).toFixed(2));

export class Reel {
  /** `onChange` hears of each move, and of each picture that arrives. */
  constructor(video, onChange) {
    Object.assign(this, { video, onChange, frame: 0, playing: false, piece: null, loading: null });
    video.muted = true;
    video.addEventListener("ended", () => this.playing && this.playOn(this.piece.first + this.piece.length));
  }

  /** `footage` has a `duration`, and gives the `path` of its clip from a start to an end. */
  load(footage) {
    this.footage = footage;
    this.last = Math.max(Math.round(footage.duration / FRAME) - 1, 0);
    this.pause();
  }

  pieceAt(first, length) {
    return { first, length, path: this.footage.path(seconds(first), seconds(first + length)) };
  }

  /** While dragging, a single frame comes sooner than a whole piece. */
  wanted() {
    const whole = this.pieceAt(this.frame - (this.frame % PIECE), PIECE);
    return this.dragging && !hasClip(whole.path) ? this.pieceAt(this.frame, 1) : whole;
  }

  /** Whether the picture is that of `frame`, or is only a seek away from it. */
  get isCurrent() {
    const { piece, frame } = this;
    if (!piece || piece.path !== this.pieceAt(piece.first, piece.length).path) return false;
    return piece.first <= frame && frame < piece.first + piece.length;
  }

  go(frame, dragging = false) {
    Object.assign(this, { frame: Math.min(Math.max(frame, 0), this.last), dragging });
    if (this.isCurrent) this.seek();
    else this.video.pause();
    // One clip at a time, and then only the latest, or a drag would queue hundreds.
    this.loading ??= this.fetch().catch(complain).finally(() => (this.loading = null));
    this.onChange();
  }

  async fetch() {
    for (let piece; (piece = this.wanted()).path !== this.piece?.path; ) {
      const film = await clip(piece.path, true);
      if (!film) continue;
      this.piece = null;
      URL.revokeObjectURL(this.video.src);
      this.video.src = URL.createObjectURL(film.blob);
      await new Promise((resolve, reject) => {
        this.video.onloadeddata = resolve;
        this.video.onerror = () => reject(new Error("This browser cannot play H.264 video."));
      });
      this.piece = piece;
      say($(".notice", this.video.closest(".screen")), film.notice);
      if (this.isCurrent) this.seek();
      this.onChange();
    }
  }

  seek() {
    this.video.currentTime = (this.frame - this.piece.first + 0.25) * FRAME;
    if (this.playing) this.video.play().catch(() => {});
  }

  pause() {
    this.playing = false;
    this.video.pause();
  }

  /** Plays from a frame up to and with another. */
  play(from = this.frame, until = this.last) {
    Object.assign(this, { playing: true, until });
    this.playOn(from);
    cancelAnimationFrame(this.following);
    this.follow();
  }

  playOn(frame) {
    if (frame > this.until) this.pause();
    this.go(Math.min(frame, this.until));
    const next = this.frame - (this.frame % PIECE) + PIECE;
    if (next <= this.until) clip(this.pieceAt(next, PIECE).path).catch(() => {});
  }

  follow() {
    const { video, piece } = this;
    if (!this.playing) return;
    if (this.isCurrent && !video.paused && !video.seeking) {
      const frame = piece.first + Math.min(Math.floor(video.currentTime / FRAME), piece.length - 1);
      if (frame > this.until) return this.playOn(frame);
      this.frame = frame;
      this.onChange();
    }
    this.following = requestAnimationFrame(() => this.follow());
  }
}
