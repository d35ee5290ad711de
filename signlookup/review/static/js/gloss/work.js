// The open stretch, its signs and the current one, and the steps that change them.

import { caughtUp, inOrder, post } from "../api.js";
import { $, complain } from "../dom.js";
import { emit } from "../state.js";

/** Events: "stretch", when another is opened; "signs", when they or the current one change; "saving". */
export const work = {
  annotator: "",
  stretch: null, // {person, start, end}
  tokens: [], // {start, end, hand, gloss, placeholder, file, others, disputed}, and some around the stretch
  proposals: [], // {start, end, hand}: the signs that have no token yet, which only this page holds
  dropped: [], // {start, end, hand}
  finished: [], // [start, end]
  text: [], // [start, end, words]
  signs: [], // the stretch's tokens and proposals, in order
  current: null, // one of them, or null at the end of the stretch
  pending: 0,
};

const history = [];
let failures = 0;
let overtaken = null; // The current sign, if another annotator has glossed it since it was chosen.

export const overlap = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start);
export const place = ({ start, end, hand }) => ({ start, end, hand: hand ?? null });
export const isToken = (sign) => "gloss" in sign;
export const nextProposal = (time) => work.proposals.find(({ start }) => start >= time) ?? work.proposals[0] ?? null;

/** Slivers are left where a stretch was finished with other ends. */
export const isFinished = ({ stretch, finished } = work) =>
  finished.reduce((sum, [start, end]) => sum + Math.max(overlap(stretch, { start, end }), 0), 0) >
  stretch.end - stretch.start - 0.02;

/** Runs after what was asked before. If that fails, this was meant for another sign, and is dropped. */
export function act(job) {
  const failed = failures;
  work.pending += 1;
  emit("saving");
  return inOrder(async () => {
    try {
      if (failed === failures) await job();
    } catch (error) {
      failures += 1;
      complain(error);
    }
    work.pending -= 1;
    emit("saving");
  });
}

export function select(sign) {
  work.current = sign ?? null;
  overtaken = null;
  emit("signs");
}

/** The sign that is where `sign` was, or else the next one to gloss. */
export function find(sign) {
  if (!sign) return null;
  const fit = (other) =>
    overlap(sign, other) / (Math.max(sign.end, other.end) - Math.min(sign.start, other.start)) +
    0.01 * (other.hand === sign.hand) +
    0.001 * (other.gloss === sign.gloss);
  const there = work.signs.filter((other) => overlap(sign, other) > 0);
  return there.sort((a, b) => fit(b) - fit(a))[0] ?? nextProposal(sign.start);
}

function show(stretch, { tokens, proposals, dropped, finished, text }, choose) {
  const isOther = stretch !== work.stretch;
  const inOrderOfTime = (a, b) => a.start - b.start;
  Object.assign(work, { stretch, tokens, proposals: proposals.toSorted(inOrderOfTime), dropped, finished, text });
  const inside = tokens.filter((token) => overlap(token, stretch) >= Math.min(token.end - token.start, 1) / 2);
  work.signs = [...inside, ...proposals].sort(inOrderOfTime);
  work.current = choose() ?? null;
  overtaken = null;
  if (isOther) emit("stretch");
  emit("signs");
}

const ask = (path, stretch, more) => post(`gloss/${path}`, { ...stretch, annotator: work.annotator, ...more });

/** If one of these has gone at the next answer, its sign is proposed again. */
const known = () => ({ tokens: work.tokens.filter((token) => !token.file).map(place), dropped: work.dropped });
const isUnglossed = (sign) => sign && (!isToken(sign) || sign === overtaken);

export async function open(stretch) {
  show(stretch, await ask("stretch", stretch), () => work.proposals[0] ?? work.signs.find((sign) => sign.disputed));
}

/**
 * Takes in what others have done, and keeps the proposals as they have been shaped here.
 * It is not queued, so that no key waits for it and leaving the page meanwhile brings no warning.
 */
export async function refresh() {
  await caughtUp();
  const { stretch, proposals } = work;
  if (!stretch) return;
  const now = await ask("stretch", stretch, { proposals, known: known() });
  if (work.pending || stretch !== work.stretch || proposals !== work.proposals) return refresh();
  const isSame = Object.keys(now).every((part) => JSON.stringify(now[part]) === JSON.stringify(work[part]));
  // What is being typed must not go to the next sign because somebody has dropped this one.
  const isGone = work.current && ![...now.tokens, ...now.proposals].some((sign) => overlap(sign, work.current) > 0);
  if (isSame || (isGone && $("#typed").value)) return;
  const wasUnglossed = isUnglossed(work.current);
  show(stretch, now, () => find(work.current));
  if (wasUnglossed) overtaken = work.current;
}

/** Stores `changes` and takes other `proposals`, as one step to undo. `choose` gives the next current sign. */
export async function step(name, { proposals = work.proposals, ...stored }, choose) {
  const { stretch, annotator, current } = work;
  const before = { name, stretch, annotator, current, proposals: work.proposals, known: known() };
  const isLocal = !Object.keys(stored).length;
  const unglossed = stored.changes && isUnglossed(current) ? place(current) : null;
  const now = isLocal ? { ...work, proposals } : await ask("steps", stretch, { ...stored, proposals, unglossed, known: before.known });
  if (now.refusal) {
    show(stretch, await ask("stretch", stretch, { proposals: work.proposals, known: before.known }), () => find(current));
    throw new Error(now.refusal);
  }
  if (isLocal || now.ids.length) history.push({ ...before, ids: now.ids ?? [] });
  show(stretch, now, choose);
}

export const forgetSteps = () => history.splice(0);

/** Takes back the last step, in whichever stretch, and gives its name. */
export async function undo() {
  if (!history.length) return null;
  const { name, stretch, annotator, current, proposals, known, ids } = history.at(-1);
  await post("gloss/undo", { ids, annotator });
  history.pop();
  show(stretch, await ask("stretch", stretch, { proposals, known }), () => find(current));
  return name;
}
