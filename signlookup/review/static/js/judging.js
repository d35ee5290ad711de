// Verdicts. The page shows one as being saved, and takes it back if the server could not store it.

import { inOrder, post } from "./api.js";
import { clock, complain, toast } from "./dom.js";
import { askForName, edit, remark } from "./filing.js";
import { cancel, isAwaitingList, restore } from "./search.js";
import { FRAME, choose, emit, isSame, isUnchecked, personOf, state, updateCorpus } from "./state.js";
import { forget, remember, steps } from "./undo.js";

const unsaved = new Set();

const marksOf = ({ start, end, accepted }) => ({ start, end, accepted });

/** Whether the list on the screen files under the same names as `view`, an earlier copy of the state. */
export const filesAs = (view) => state.page === "review" && view.gloss === state.gloss && view.annotator === state.annotator;

/** The hit of a step as it is on the screen, which may be another object for the same sign. */
function listed({ hit, view }) {
  if (!filesAs(view)) return null;
  return state.hits.includes(hit) ? hit : state.hits.find((other) => isSame(other, hit));
}

/** Shows a hit as being saved, until the function that it returns is called. */
function saving(hit) {
  const count = (more) => {
    hit.saving = (hit.saving ?? 0) + more;
    emit("saving", hit);
  };
  count(1);
  return () => count(-1);
}

function stepFor(hit) {
  const step = {
    hit,
    before: marksOf(hit),
    view: { ...state, chosen: hit },
    annotator: state.annotator,
    what: `${state.gloss || "the change"} at ${clock(hit.start)}`,
    isInSight: () => listed(step) || (filesAs(step.view) && !personOf(hit)),
    bringBack: () => restore(step.view, true),
    revert() {
      const shown = listed(step);
      if (!shown) return;
      const [after, saved] = [marksOf(shown), saving(shown)];
      edit(shown, step.before);
      choose(shown);
      return (isUndone) => {
        // A verdict given elsewhere may stand on this hit.
        if (isUndone) remark();
        else edit(shown, after);
        saved();
      };
    },
  };
  return step;
}

/** A sign that has been named and found must be searchable by that name from then on. */
function exampleToSave({ question, gloss }) {
  // A query shows one sign: the one that its first verdict was about.
  const first = steps.find((step) => step.isVerdict && step.view.question.asked === question.asked);
  const query = question.savable && first.view.gloss === gloss ? question.id : null;
  return { new_entry: Boolean(question.savable || question.asked.word), query };
}

/** Says how a verdict has changed the dictionary, if it has. */
export function reportExamples({ gained, lost, isQuery, problem }, name) {
  if (problem) return toast(`The verdict is stored, but no example is: ${problem}`, true);
  const added = gained.filter((gloss) => !lost.includes(gloss));
  const news = [
    ...added.map((gloss) => `${isQuery ? "The query" : name} is now an example of ${gloss} in the dictionary.`),
    ...lost.map((gloss) => `This sign is no longer an example of ${gloss}.`),
  ];
  if (!news.length) return;
  toast(news.join(" "));
  updateCorpus().catch(complain);
}

function make(hit, values) {
  const step = stepFor(hit);
  remember(step);
  unsaved.clear();
  step.isVerdict = !isUnchecked({ ...hit, ...values });
  const saved = step.isVerdict && saving(hit);
  edit(hit, values);
  if (!step.isVerdict) return;
  const { gloss, annotator, question } = state;
  const { person, proposed, score, start, end, accepted } = hit;
  const said = { person, proposed, score, start, end, accepted, gloss, annotator, since: question.opened };
  Object.assign(said, exampleToSave(state));
  inOrder(async () => {
    try {
      const answer = await post("verdicts", said);
      step.edit = answer.edit;
      reportExamples(answer, `Hit ${hit.rank}`);
      emit("stored");
    } catch (error) {
      takeBack(step, error);
    }
    saved();
  });
  // A sign that has been widened over another hit answers that one too.
  const covered = state.hits.filter((other) => other !== hit && [step.before, hit].some((span) => meets(other, hit, span)));
  if (covered.length) remark(covered);
}

const meets = (other, { person }, { start, end }) => other.person === person && other.proposed[0] < end && start < other.proposed[1];

/** Returns to the first hit that was not stored. */
function takeBack(step, error) {
  if (!steps.includes(step)) return;
  const later = steps.slice(steps.indexOf(step) + 1).find(({ hit }) => hit === step.hit);
  forget(step);
  const hit = listed(step);
  if (later) later.before = step.before;
  else if (hit) edit(hit, step.before);
  cancel();
  unsaved.add(hit);
  if (hit) choose(state.hits.find((other) => unsaved.has(other)));
  else if (step.annotator === state.annotator) step.bringBack().catch(() => {});
  complain({ message: `Not stored: ${step.what}. ${error.message}` });
}

/** Whether a key is about the chosen hit. While another list is on its way, it is meant for that one. */
export function isAimed() {
  if (isAwaitingList()) toast("That key did nothing, since the next list had not arrived.");
  return Boolean(state.chosen) && !isAwaitingList();
}

export function judge(accepted) {
  const { hits, chosen: hit } = state;
  if (!isAimed()) return;
  if (!state.gloss) return askForName(() => toast(`Now accept or reject hits as ${state.gloss}.`));
  if (hit.accepted !== accepted) make(hit, { accepted });
  const next = hits.slice(hits.indexOf(hit)).find(isUnchecked) ?? hits.find(isUnchecked);
  if (next) choose(next);
  else if (state.source === "verdicts") return;
  else if (state.more) toast("All on this list are checked. N shows more.");
  else if (state.source === "search") toast("All the hits are checked.");
}

export function nudge(edge, frames) {
  const hit = state.chosen;
  if (!isAimed()) return;
  const time = Number((hit[edge] + frames * FRAME).toFixed(3));
  const { start, end } = { ...hit, [edge]: time };
  const fits = start >= 0 && end <= personOf(hit).video.duration + FRAME / 2;
  if (fits && end - start > FRAME / 2) make(hit, { [edge]: time });
}
