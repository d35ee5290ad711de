// Starting the glossing view, and following what others change meanwhile.

import "./keys.js";
import "./strip.js";
import { loadAnnotator, rememberAnnotator } from "../annotator.js";
import { watchIndex } from "../changes.js";
import { $, complain } from "../dom.js";
import { corpus, on, updateCorpus } from "../state.js";
import { askAgain } from "./choices.js";
import { followAddress, followPerson, showNothing, showPlace } from "./stretches.js";
import { act, refresh, work } from "./work.js";

const name = $("#annotator");

name.addEventListener("change", () => {
  const typed = name.value.trim();
  name.value = typed || work.annotator;
  if (!typed) return;
  rememberAnnotator(typed);
  act(() => (work.annotator = typed)).then(refresh).catch(complain);
});
name.form.addEventListener("submit", (event) => {
  event.preventDefault();
  name.blur();
  $("#typed").focus();
});

const isOpen = () => work.stretch && corpus.people.has(work.stretch.person);

on("overview", () => {
  act(async () => {
    if (!isOpen()) return followPerson();
    showPlace();
    await askAgain();
  });
});
watchIndex(() => isOpen() && refresh(), { verdicts: true });
addEventListener("hashchange", () => act(followAddress));

try {
  showNothing("Finding the signs…");
  [work.annotator] = await Promise.all([loadAnnotator(), updateCorpus()]);
  name.value = work.annotator;
  await followAddress();
} catch (error) {
  showNothing(error.message);
}
