// What is on the page, and who needs to hear when it changes.

import { get } from "./api.js";
import { watchIndex } from "./changes.js";

export const FRAME = 1 / 25;

export const NO_FILTERS = { video: null, where: {}, unglossed: false };

export const corpus = { videos: new Map(), people: new Map(), glosses: [], fields: [], version: 0 };

// A search replaces only the list. The names, the focus and corrections to hits are the user's.
export const state = {
  page: "worklist", // or "verdicts" or "groups", or "review" for a list of hits
  annotator: "",
  filters: NO_FILTERS,
  group: null, // the number of the one on the page of groups
  question: null, // {id, name, gloss, clips, savable, asked}, and a clip's {upload, duration, used}
  gloss: "",
  source: "search", // or "proposals" or "verdicts"
  words: "", // what the text may have where the sign is, with commas between
  refined: false,
  unchecked: false,
  scoredBy: null, // the query that gave the hits: the question's, or its refinement
  hits: [], // {rank, person, score, proposed, start, end, accepted}, and {text, marks, glossed, around}
  version: 0, // that of the corpus when the hits were described
  progress: null, // for a list of proposals, the gloss's row of the worklist
  chosen: null,
  more: false,
};

const listeners = {};

/**
 * Events: "overview", when the index has changed (with the number of hits that have gone); "outdated",
 * when the start page must read its list again; "page" (with whether Back should return to the one
 * before); "settings", when the controls must show the state again; "hits"; "chosen"; "changed" and
 * "saving" (with the hit); "described", for new glosses and text at the hits; "filed", for another gloss
 * or annotator; "stored"; and "group".
 */
export const on = (name, listener) => (listeners[name] ??= []).push(listener);

/** Gives what the listeners return, for a caller that must wait for them. */
export const emit = (name, value) => (listeners[name] ?? []).map((listener) => listener(value));

export function choose(hit) {
  state.chosen = hit ?? null;
  emit("chosen");
}

async function loadCorpus() {
  const { videos, people, ...rest } = await get("overview");
  Object.assign(corpus, rest);
  corpus.videos = new Map(videos.map((video) => [video.id, { ...video, people: [] }]));
  corpus.people = new Map();
  corpus.version += 1;
  for (const listed of people) {
    const person = { ...listed, video: corpus.videos.get(listed.video) };
    person.video.people.push(person);
    corpus.people.set(person.id, person);
  }
  // The hits in a video that has gone can neither be played nor judged.
  const hits = state.hits.filter(personOf);
  const gone = state.hits.length - hits.length;
  if (gone) {
    Object.assign(state, { hits, chosen: hits.includes(state.chosen) ? state.chosen : null });
    for (const event of state.page === "review" ? ["hits", "chosen"] : []) emit(event);
  }
  emit("overview", gone);
}

/** Waits until `corpus` is as the index is now. It also follows the index by itself. */
export const updateCorpus = watchIndex(loadCorpus);

export const personOf = (hit) => corpus.people.get(hit.person);

/** Where a person is at a time, or last was. */
export const boxAt = ({ box, moves }, time) => (moves.findLast(([start]) => start <= time) ?? moves[0])?.[1] ?? box;

export const signerName = (person) => person.signer ?? `person ${person.number}`;

/** Empty where there is nobody to tell them from. */
export const whoIs = (person) => (person.signer || person.video.people.length > 1 ? signerName(person) : "");

export const placeName = (person) => [person.video.name, whoIs(person)].filter(Boolean).join(" · ");

export const splitWords = (typed) => typed.split(",").filter((word) => word.trim());

/** A word alone has no form to compare, and signs in a row have several. */
export const hasOneForm = () => !state.question.sequence && (state.refined || !("word" in state.question.asked));

export const isCalibrated = () => corpus.calibrated && hasOneForm();

export const isWeak = (hit) => isCalibrated() && hit.score !== null && hit.score < corpus.threshold;

export const isUnchecked = (hit) => hit.accepted === null;

export const isFiltered = ({ video, where, unglossed }) => unglossed || video !== null || Object.keys(where).length > 0;

/** Another search may put the ends of the same sign a little differently. */
export function isSame(one, other) {
  const [[a, b], [c, d]] = [one.proposed, other.proposed];
  return one.person === other.person && Math.min(b, d) - Math.max(a, c) > Math.min(b - a, d - c) / 2;
}

export const verdictOf = (hit) =>
  hit?.accepted == null ? "" : hit.accepted ? "accepted" : "rejected";
