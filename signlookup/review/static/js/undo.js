// What Z takes back: verdicts, moved boundaries, saved examples and the naming of groups.

import { inOrder, post } from "./api.js";
import { toast } from "./dom.js";
import { cancel } from "./search.js";
import { emit, on, state, updateCorpus } from "./state.js";

/**
 * Each step is {annotator, what, edit, isInSight, bringBack, revert}. `edit` is the server's number
 * for what it has stored. `revert` shows the undoing at once, and returns a function that hears
 * whether it worked.
 */
export const steps = [];

const lastOwn = () => steps.findLast((step) => step.annotator === state.annotator);

function showUndo() {
  for (const button of document.querySelectorAll('[data-do="undo"]')) button.disabled = !lastOwn();
}

export function remember(step) {
  steps.push(step);
  showUndo();
}

export function forget(step) {
  if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
  showUndo();
}

/** Stores a step that the page does not show ahead of the answer, and gives that answer. */
export function storeStep(step, path, values) {
  remember(step);
  return inOrder(async () => {
    const answer = await post(path, values).catch((error) => {
      forget(step);
      throw error;
    });
    step.edit = answer.edit;
    return answer;
  });
}

/** Nothing is undone off the screen: the first press then only brings it back. */
export async function undo() {
  const step = lastOwn();
  if (!step) return toast("Nothing to undo.");
  cancel();
  if (!step.isInSight()) {
    try {
      await step.bringBack();
    } catch (error) {
      forget(step);
      throw new Error(`Not undone, since its list is gone: ${step.what}. Change it in My verdicts. ${error.message}`);
    }
    return toast(`Your last change was here: ${step.what}. Z again undoes it.`);
  }
  forget(step);
  const finish = step.revert?.();
  await inOrder(async () => {
    try {
      if (step.edit) await post("undo", { edit: step.edit });
    } catch (error) {
      remember(step);
      finish?.(false);
      throw new Error(`Not undone: ${step.what}. ${error.message}`);
    }
    finish?.(true);
    toast(`Undone: ${step.what}`);
    emit("stored");
  });
  await updateCorpus();
}

on("filed", showUndo);
showUndo();
