// What an annotator can do to the current sign. A change to a token is stored, and one to a proposal is not.

import { corpus, FRAME } from "../state.js";
import { find, isToken, nextProposal, overlap, place, step, work } from "./work.js";

const SHORTEST = 2 * FRAME;
const NEW_LENGTH = 12 * FRAME;
const BEYOND = 1;
const HANDS = [null, "right", "left", "both"];
const OPPOSITE = { left: "right", right: "left" };

const rounded = (time) => Number(time.toFixed(3));
export const onFrame = (time) => rounded(Math.round(time / FRAME) * FRAME);
const without = (...signs) => work.proposals.filter((sign) => !signs.includes(sign));
const shareHands = (a, b) => !a.hand || OPPOSITE[a.hand] !== b.hand;
const rivalsOf = (sign) => [...work.tokens, ...work.proposals].filter((other) => other !== sign && shareHands(sign, other));
const hasOtherHand = (sign) => work.signs.some((other) => !shareHands(sign, other) && overlap(sign, other) > FRAME);
const isLong = (sign) => sign.end - sign.start > SHORTEST - 1e-6;

/** The change that stores a token as it is. */
const restating = (token) => ({ ...place(token), ...(token.placeholder ? { kind: "placeholder" } : { kind: "gloss", gloss: token.gloss }) });

function editable(sign = work.current) {
  if (!sign) throw new Error("No sign is chosen. Press ← to go back to one.");
  if (sign.file && !sign.placeholder) throw new Error(`This gloss is from ${sign.file}. Change it there, and import the file again.`);
  return sign;
}

function ownOrProposed(sign = work.current) {
  if (editable(sign).file) throw new Error(`This placeholder is from ${sign.file}. It can only be given a gloss.`);
  return sign;
}

/** Whoever corrects a stretch that has no proposals left goes through its tokens. */
const goOn = (sign) => () => nextProposal(sign.start) ?? (isToken(sign) ? work.signs.find(({ start }) => start > sign.start) : null);

export function giveGloss(gloss, typed = false) {
  if (gloss === "?") return givePlaceholder();
  const sign = editable();
  return step(gloss, { changes: [{ ...place(sign), kind: "gloss", gloss, typed }], proposals: without(sign) }, goOn(sign));
}

export function givePlaceholder() {
  const sign = ownOrProposed();
  // A gloss outranks a placeholder, so another annotator's has to be rejected.
  const rejections = sign.others?.length && !sign.placeholder ? [{ ...restating(sign), accepted: false }] : [];
  const changes = [...rejections, { ...place(sign), kind: "placeholder" }];
  return step("the placeholder", { changes, proposals: without(sign) }, goOn(sign));
}

/** The drop keeps its span from being proposed again, but not the other hand's sign there. */
export function drop() {
  const sign = ownOrProposed();
  const rejections = isToken(sign) ? [{ ...restating(sign), accepted: false }] : [];
  const changes = [...rejections, { ...place(sign), hand: hasOtherHand(sign) ? sign.hand : null, kind: "dropped" }];
  return step("dropping a sign", { changes, proposals: without(sign) }, goOn(sign));
}

/** Puts `now` in the place of `sign`, beside some other `proposals`. */
function reshape(name, sign, now, proposals, more = []) {
  const shaped = isToken(sign) ? { changes: [restating({ ...sign, ...now }), ...more], proposals, new_hands: true } : { proposals: [...proposals, place(now)] };
  return step(name, shaped, () => find({ ...sign, ...now }));
}

/** Splits at a `time` within the sign, or else in its middle. */
export function split(time) {
  const sign = ownOrProposed();
  const cut = onFrame(time > sign.start + SHORTEST && time < sign.end - SHORTEST ? time : (sign.start + sign.end) / 2);
  const [first, second] = [{ ...place(sign), end: cut }, { ...place(sign), start: cut }];
  if (!isLong(first) || !isLong(second)) throw new Error("This sign is too short to split.");
  if (!isToken(sign)) return reshape("the split", sign, first, [...without(sign), second]);
  // The stretch may be finished, and then no sign in it may be left without a token.
  return reshape("the split", sign, first, work.proposals, [{ ...second, kind: "placeholder" }]);
}

/** The two become one sign, which has the gloss of the first that has one. */
export function join() {
  const sign = ownOrProposed();
  const next = work.signs.find((other) => other.start > sign.start && other.end > sign.end && shareHands(sign, other));
  if (!next) throw new Error("No sign follows in this stretch. Shift+→ moves the end of this one.");
  const both = [sign, ownOrProposed(next)];
  const kept = both.find((one) => isToken(one) && !one.placeholder) ?? both.find(isToken) ?? sign;
  return reshape("the join", kept, { ...place(kept), start: sign.start, end: next.end }, without(...both));
}

/** The times between which an `edge`, "start" or "end", may lie. It stops at a token. */
export function rangeOf(sign, edge) {
  const tokens = rivalsOf(sign).filter(isToken);
  if (edge === "start") {
    const before = tokens.filter(({ end }) => end <= sign.start + FRAME).map(({ end }) => end);
    return [Math.min(Math.max(0, work.stretch.start - BEYOND, ...before), sign.start), sign.end - SHORTEST];
  }
  const after = tokens.filter(({ start }) => start >= sign.end - FRAME).map(({ start }) => start);
  const { duration } = corpus.people.get(work.stretch.person).video;
  return [sign.start + SHORTEST, Math.max(Math.min(duration, work.stretch.end + BEYOND, ...after), sign.end)];
}

/** A proposal that touches the edge moves with it, and one in its way gives way. */
export function moveEdge(edge, wanted) {
  const sign = ownOrProposed();
  const [least, most] = rangeOf(sign, edge);
  const time = rounded(Math.min(Math.max(wanted, least), most));
  if (time === sign[edge]) return;
  const now = { ...place(sign), [edge]: time };
  const facing = edge === "end" ? "start" : "end";
  const isMoved = (other) =>
    shareHands(sign, other) && overlap(other, sign) < FRAME && (Math.abs(other[facing] - sign[edge]) < FRAME / 2 || overlap(other, now) > 0);
  const others = without(sign).map((other) => (isMoved(other) ? { ...other, [facing]: time } : other));
  return reshape(`moving the ${edge}`, sign, now, others.filter(isLong));
}

export const nudge = (edge, frames) => moveEdge(edge, editable()[edge] + frames * FRAME);

export function turnHands(by) {
  const sign = ownOrProposed();
  if (hasOtherHand(sign)) {
    throw new Error("The other hand has a sign of its own here. Drop one of the two first.");
  }
  const hand = HANDS.at((HANDS.indexOf(sign.hand) + by) % HANDS.length);
  // Placeholders on opposite hands are two signs, so the first has to be taken back.
  const rejections = sign.placeholder && !shareHands(sign, { hand }) ? [{ ...restating(sign), accepted: false }] : [];
  return reshape("setting the hands", sign, { ...place(sign), hand }, without(sign), rejections);
}

function add(sign) {
  return step("adding a sign", { proposals: [...work.proposals, sign] }, () => sign);
}

/** Adds a sign in the first gap from a `time` on. */
export function addSign(time = work.current?.end ?? work.stretch.start) {
  const taken = [...work.tokens, ...work.proposals];
  for (const start of [time, ...taken.map(({ end }) => end).filter((end) => end > time).sort((a, b) => a - b)]) {
    const limits = taken.filter(({ end }) => end > start + 1e-6).map((other) => other.start);
    const sign = { start, end: rounded(Math.min(start + NEW_LENGTH, work.stretch.end, ...limits)), hand: null };
    if (start >= work.stretch.start && isLong(sign)) return add(sign);
  }
  throw new Error("There is no gap from here on. Split a sign instead.");
}

export function addOtherHand() {
  const { start, end, hand } = work.current ?? {};
  if (!OPPOSITE[hand]) throw new Error("First say with ↑ which hand makes this sign.");
  const sign = { start, end, hand: OPPOSITE[hand] };
  if (rivalsOf(sign).some((other) => overlap(sign, other) > FRAME)) throw new Error("The other hand has a sign here already.");
  return add(sign);
}
