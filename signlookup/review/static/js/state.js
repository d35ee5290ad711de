// What is on the page, and who needs to hear when it changes.

import { get } from "./api.js";

export const FRAME = 1 / 25;

export const corpus = { videos: new Map(), people: new Map() };

export const state = {
  question: null, // {id, name, gloss, clips}
  scoredBy: null, // the query that gave the hits: the question's, or its refinement
  gloss: "",
  annotator: "",
  hits: [], // {rank, person, score, proposed, start, end, accepted}
  chosen: null,
  refined: false,
  more: false,
};

const listeners = {};

/** Events: "overview", "question", "hits", "chosen", "changed" (with the hit) and "stored". */
export const on = (name, listener) => (listeners[name] ??= []).push(listener);

export const emit = (name, value) => listeners[name]?.forEach((listener) => listener(value));

export function choose(hit) {
  state.chosen = hit ?? null;
  emit("chosen");
}

export async function loadCorpus() {
  const { videos, people, ...rest } = await get("overview");
  Object.assign(corpus, rest);
  corpus.videos = new Map(videos.map((video) => [video.id, { ...video, people: [] }]));
  corpus.people = new Map();
  for (const listed of people) {
    const person = { ...listed, video: corpus.videos.get(listed.video) };
    person.video.people.push(person);
    corpus.people.set(person.id, person);
  }
  emit("overview");
}

export const personOf = (hit) => corpus.people.get(hit.person);

export const signerName = (person) => person.signer ?? `person ${person.number}`;

export function placeName(person) {
  const named = person.signer || person.video.people.length > 1;
  return named ? `${person.video.name} · ${signerName(person)}` : person.video.name;
}

export const isWeak = (hit) => corpus.calibrated && hit.score < corpus.threshold;

export const verdictOf = (hit) =>
  hit?.accepted == null ? "" : hit.accepted ? "accepted" : "rejected";
