// Words of the imported text: one that helps any query, and one that is the query.

import { $, complain, openDialog, toast } from "./dom.js";
import { focusChosen } from "./grid.js";
import { ask, change, wanted } from "./search.js";
import { corpus, on } from "./state.js";

const box = $("#words");
const dialog = $("#word");

export function openWord() {
  if (!corpus.hasText) return toast("A word needs text: `signlookup import` subtitles or translations.");
  openDialog(dialog);
  $("#word-alone").select();
}

$("#word-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const word = $("#word-alone").value.trim();
  if (word) ask({ word }, { dialog }).catch(complain);
});

box.form.addEventListener("submit", (event) => {
  event.preventDefault();
  change({ words: box.value.trim() });
  focusChosen();
});
// Only Enter searches: after a click on Accept, a new list would arrive under the next verdict.
box.addEventListener("blur", show);

function show() {
  if (document.activeElement !== box) box.value = wanted().words;
  box.classList.toggle("active", Boolean(wanted().words));
}

on("settings", show);
on("overview", () => {
  for (const control of document.querySelectorAll('[data-do="word"], #words-form')) control.hidden = !corpus.hasText;
});
