// The five suggestions for the current sign, which become completions as a gloss is typed.

import { address, post } from "../api.js";
import { $, complain, several } from "../dom.js";
import { Loop } from "../loop.js";
import { on } from "../state.js";
import { giveGloss, givePlaceholder } from "./editing.js";
import { act, work } from "./work.js";

const OFFERED = 5;
const box = $("#typed");
const list = $("#choices");
const cards = Array.from({ length: OFFERED + 1 }, () => {
  const item = list.appendChild($("#choice").content.firstElementChild.cloneNode(true));
  return { item, loop: new Loop($("video", item)) };
});
let shown = null; // {question, choices, typed, isNew}
let marked = -1;
let asked = { question: "", answer: null };

/** A leading = lets a gloss start with a digit or with another key that is a command. */
const typedText = () => box.value.replace(/^=/, "").trim();

export const isTyping = () => box.value !== "";

function questionFor(typed) {
  const { current, stretch } = work;
  return current && JSON.stringify({ person: stretch.person, start: current.start, end: current.end, typed });
}

function answerTo(question) {
  if (asked.question !== question) asked = { question, answer: post("gloss/choices", JSON.parse(question)) };
  return asked.answer;
}

function fill({ item, loop }, { key, name, note = "", title = "", path, instead }) {
  $("kbd", item).textContent = key;
  $("bdi", item).textContent = name;
  $(".muted", item).textContent = note;
  item.title = title || name;
  if (path) delete loop.screen.dataset.instead;
  else loop.screen.dataset.instead = instead;
  if (!path) loop.clear();
  else if (path !== loop.path) loop.show({ path });
}

function draw() {
  const { choices, typed, isNew } = shown;
  for (const [n, card] of cards.slice(0, OFFERED).entries()) {
    card.item.hidden = n >= choices.length;
    if (card.item.hidden) {
      card.loop.clear();
      continue;
    }
    const { gloss, score, tokens, token, example } = choices[n];
    fill(card, {
      key: isTyping() ? (n === Math.max(marked, 0) ? "Tab" : "") : n + 1,
      name: gloss,
      note: score === null ? "new" : score < 0.01 ? "" : `${Math.round(100 * score)}%`,
      title: `${gloss}: ${several(tokens, "token")}`,
      path: token ? address("clip", token) : example && `gloss/examples/${example}`,
      instead: score === null ? "A word of the text" : "No example",
    });
    $("button", card.item).ariaCurrent = n === marked;
  }
  const first = choices.length ? "" : " Suggestions come once a sign has a gloss.";
  const last = typed
    ? { key: marked < 0 ? "Enter" : "", name: typed, note: isNew ? "new" : "", instead: isNew ? "A new gloss, as you typed it" : "As you typed it" }
    : { key: "?", name: "Placeholder", instead: `A sign that you cannot gloss.${first}` };
  fill(cards[OFFERED], last);
}

async function update() {
  const question = questionFor(typedText());
  list.ariaBusy = question !== shown?.question;
  if (!question) return cards.forEach(({ loop }) => loop.clear());
  try {
    const answer = await answerTo(question);
    if (question !== questionFor(typedText())) return;
    if (question !== shown?.question) marked = -1;
    shown = { ...answer, question };
    list.ariaBusy = false;
    draw();
  } catch (error) {
    asked = { question: "", answer: null };
    complain(error);
  }
}

export function clearTyping() {
  box.value = "";
  marked = -1;
  // While a step is under way, its end brings the next suggestions.
  if (work.pending) list.ariaBusy = true;
  else update();
}

/** Runs a `job` with what is typed. The box is free at once, and gets the text back if the job fails. */
function submit(job) {
  const [raw, typed] = [box.value, typedText()];
  act(async () => {
    try {
      await job(typed);
    } catch (error) {
      if (work.current && !box.value) {
        box.value = raw;
        box.select(); // Enter tries it again, and other typing replaces it.
      }
      throw error;
    }
  });
  clearTyping();
}

export const isSeen = () => !work.pending && shown?.question === questionFor(typedText());

/** Takes suggestion `n`, unless it is not on the screen yet. */
export function take(n) {
  const choice = isSeen() && shown.choices[n];
  if (choice) submit(() => giveGloss(choice.gloss, choice.score === null));
}

/** Takes the marked completion, or else exactly what is typed. */
export function takeTyped() {
  if (marked >= 0 && isSeen()) take(marked);
  else if (typedText()) submit((typed) => giveGloss(typed, true));
}

/** Takes the marked or first completion. A quick typist need not wait to see it. */
export function complete() {
  if (marked >= 0 && isSeen()) return take(marked);
  submit(async (typed) => {
    const [first] = work.current ? (await answerTo(questionFor(typed))).choices : [];
    if (!first) throw new Error(`No gloss completes “${typed}”. Enter makes it a new one.`);
    await giveGloss(first.gloss, first.score === null);
  });
}

/** Tab has the first completion, so the first step down goes to the second. */
export function mark(by) {
  if (!isSeen()) return;
  marked = Math.min(Math.max(marked < 0 && by > 0 ? 1 : marked + by, -1), shown.choices.length - 1);
  draw();
}

/** Asks again, since a token anywhere changes the suggestions. */
export function askAgain() {
  asked = { question: "", answer: null };
  return update();
}

for (const [n, { item }] of cards.entries()) {
  item.addEventListener("click", ({ detail }) => {
    if (detail > 1) return; // The second click of a double click would gloss the next sign unseen.
    if (n < OFFERED) take(n);
    else if (typedText()) submit((typed) => giveGloss(typed, true));
    else act(givePlaceholder);
  });
}
box.addEventListener("input", () => {
  marked = -1;
  if (!work.pending) update();
});
on("saving", () => work.pending || !work.stretch || update());
on("signs", () => {
  if (!work.current) box.value = ""; // What was typed ahead has no sign to go to.
  // Suggestions that are on the screen stay in their order, since a key may be on its way to one.
  if (shown?.question === questionFor(typedText())) return update();
  shown = null;
  askAgain();
});
