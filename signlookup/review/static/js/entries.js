// Renaming and removing an entry of the dictionary.

import { get, inOrder, post, readInOrder } from "./api.js";
import { $, complain, openDialog, several, toast } from "./dom.js";
import { emit, updateCorpus } from "./state.js";

const dialog = $("#entry");
const [box, question] = [$("#entry-name"), $("#entry-question")];
let gloss = null;
let uses = null;
let confirmed = null;

export function editButton(name) {
  const made = $("#edit").content.firstElementChild.cloneNode(true);
  made.setAttribute("aria-label", `Rename or remove ${name}`);
  made.addEventListener("click", (event) => {
    event.stopPropagation();
    open(name).catch(complain);
  });
  return made;
}

async function open(name) {
  uses = await readInOrder(() => get("entry", { gloss: name }));
  gloss = box.value = $("#entry-title").textContent = name;
  const counts = [several(uses.examples, "example"), several(uses.annotations, "imported annotation")];
  $("#entry-uses").textContent = `It has ${counts.join(", ")} and ${several(uses.verdicts, "verdict")}.`;
  $("#entry-remove").hidden = !uses.examples;
  question.hidden = true;
  if (!dialog.open) openDialog(dialog);
  box.select();
}

/** Asks before what Z cannot take back. */
function confirmFirst(text, answer, action) {
  $("span", question).textContent = text;
  $("button", question).textContent = answer;
  question.hidden = false;
  confirmed = action;
}

async function finish(message) {
  dialog.close();
  toast(message);
  await updateCorpus();
  emit("outdated");
}

async function rename(merge = false) {
  const name = box.value.trim();
  if (name === gloss) return dialog.close();
  const { taken } = await inOrder(() => post("entry/rename", { gloss, new: name, merge }));
  if (!taken) return finish(`${gloss} is now ${name}, in its tokens and verdicts too.`);
  confirmFirst(`${taken} is in use already. Make the two one gloss? This cannot be undone.`, "Merge", () => rename(true));
}

async function remove() {
  await inOrder(() => post("entry/remove", { gloss }));
  await finish(`The entry ${gloss} is removed.`);
}

box.addEventListener("input", () => (question.hidden = true));
box.form.addEventListener("submit", (event) => {
  event.preventDefault();
  rename().catch(complain);
});
$("#entry-remove").addEventListener("click", () => {
  const text = `Remove ${several(uses.examples, "example")} from the dictionary? Your files and all verdicts stay.`;
  confirmFirst(`${text} This cannot be undone.`, "Remove", remove);
});
$("button", question).addEventListener("click", ({ detail }) => {
  // The question may appear under the second click of a double click.
  if (detail > 1) return;
  question.hidden = true;
  confirmed().catch(complain);
});
