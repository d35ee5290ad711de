// Going from one stretch to another, and keeping the open one in the address.

import { clip, get, post } from "../api.js";
import { $, clock, say, toast } from "../dom.js";
import { corpus, on, placeName } from "../state.js";
import { percent } from "./share.js";
import { clipOf } from "./stage.js";
import { forgetSteps, isFinished, open, select, step, work } from "./work.js";

let person = null;
const visited = [];

const findStretch = (way, more) => post("gloss/find", { way, annotator: work.annotator, ...more });

export function showNothing(message) {
  say($("#nothing"), message);
  $("#nothing").hidden = false;
  $("#review").hidden = true;
}

/** `way` is "before", "after", "next" for the next unglossed stretch, or "random". */
export async function go(way) {
  const { stretch } = work;
  const from = stretch && { person: stretch.person, time: way === "before" ? stretch.start : stretch.end };
  let found = await findStretch(way, from);
  if (!found && way === "next" && (found = await findStretch("next"))) {
    toast(`${placeName(person)} is glossed in full.`);
  }
  // A stretch is cut elsewhere once it has tokens, so one that has been open is opened as it was.
  const edge = { before: "end", after: "start" }[way];
  const isSame = (old) => edge && old.person === found.person && Math.abs(old[edge] - found[edge]) < 0.5;
  if (found) return open({ ...(visited.findLast((old) => old !== stretch && isSame(old)) ?? found) });
  const messages = { before: "Nothing is signed before this.", after: "Nothing is signed after this." };
  toast(messages[way] ?? "All the signing is glossed in full.");
}

export async function finish() {
  if (!work.proposals.length && !isFinished()) await step("finishing the stretch", { finish: true }, () => null);
  if (work.proposals.length) return select(work.proposals[0]);
  await go("next");
  await showProgress();
}

export async function reopen() {
  await step("reopening the stretch", { reopen: true }, () => null);
  if (isFinished()) throw new Error("This stretch is glossed in full by an imported file. Change it there.");
  await showProgress();
}

export async function showProgress() {
  const row = (await get("gloss/progress")).find((one) => one.person === work.stretch?.person);
  $("#how-far").hidden = !row;
  if (!row) return;
  $("#how-far progress").value = row.done;
  $("#how-far span").textContent = `${percent(row.done, row.left)} done`;
}

/** Opens the stretch in the address, or one that it asks for. */
export async function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [id, start, end] = ["person", "start", "end"].map((name) => Number(asked.get(name) ?? NaN));
  if (id && !corpus.people.has(id)) return showNothing("This video has been changed or removed. Choose it again on the start page.");
  if (id && end > start) return open({ person: id, start, end });
  const mine = id ? { person: id } : {};
  const found = (await findStretch(asked.get("way") === "random" ? "random" : "next", mine)) ?? (id && (await findStretch("after", mine)));
  return found ? open(found) : showNothing("All the signing is glossed in full.");
}

/** A video that is indexed again gets new ids, and its signing may have moved. */
export async function followPerson() {
  if (!person || corpus.people.has(person.id)) return;
  const isSame = ({ video, number }) => video.name === person.video.name && number === person.number;
  const now = [...corpus.people.values()].find(isSame);
  Object.assign(work, { stretch: null, current: null });
  forgetSteps();
  if (!now) return showNothing(`${person.video.name} is no longer in the index. Your work on it is kept.`);
  toast(`${person.video.name} has been indexed again. This is its first unglossed stretch.`);
  history.replaceState(null, "", `#person=${now.id}`);
  await followAddress();
}

export function showPlace() {
  const { start, end } = work.stretch;
  person = corpus.people.get(work.stretch.person);
  $("#place").textContent = $("#place").title = placeName(person);
  $("#times").textContent = `${clock(start, 0)}–${clock(end, 0)}`;
  document.title = `${placeName(person)} · signlookup`;
}

on("stretch", () => {
  visited.push(work.stretch);
  $("#nothing").hidden = true;
  $("#review").hidden = false;
  history.replaceState(null, "", `#${new URLSearchParams(work.stretch)}`);
  showPlace();
  if (document.activeElement !== $("#annotator")) $("#typed").focus();
  // Neither is needed yet, and whatever fails here fails again with a message when it is.
  showProgress().catch(() => {});
  findStretch("next", { person: work.stretch.person, time: work.stretch.end })
    .then((next) => next && clip(clipOf(next).path))
    .catch(() => {});
});
