// The groups that `discover` found: watch one, leave out what does not belong, and name the rest.

import { caughtUp, get, inOrder, post } from "./api.js";
import { $, complain, element, say, several, toast } from "./dom.js";
import { goHome } from "./home.js";
import { reportExamples } from "./judging.js";
import { showMembers } from "./members.js";
import { emit, on, personOf, state, updateCorpus } from "./state.js";
import { storeStep } from "./undo.js";

const box = $("#group-name");
// Each is {number, key, words, variantOf, members}, and a member {person, start, end, hand, gloss, status, own, made}.
let groups = [];
let isStoring = false;
let isLoading = false;
let loads = 0;
let scrolledTo;

const namesOf = ({ members }) => [...new Set(members.map((member) => member.gloss).filter(Boolean))];
const current = () => groups.find((group) => group.number === state.group);

/** The members that a name goes to: those with none, or else those with the name that was given last. */
function targets(members = current()?.members ?? []) {
  const unnamed = members.filter((member) => !member.gloss && !member.leftOut);
  if (unnamed.length) return unnamed;
  const named = members.filter(({ gloss, status, own }) => gloss && status !== "imported" && own !== false);
  const [last] = named.toSorted((a, b) => (a.made < b.made) - (a.made > b.made));
  return named.filter((member) => member.gloss === last.gloss);
}

function prune(group, member, leftOut) {
  const asked = { group: group.key, position: member.position, annotator: state.annotator };
  member.leftOut = leftOut;
  const stored = inOrder(() => post("groups/pruning", { ...asked, left_out: leftOut }));
  // An answer that is on its way does not know of this yet.
  if (isLoading) load().catch(complain);
  return stored;
}

function stepFor({ key }, what) {
  const isInSight = () => state.page === "groups" && current()?.key === key;
  function bringBack() {
    state.group = groups.find((group) => group.key === key)?.number;
    if (!state.group) throw new Error("`signlookup discover` has found other groups since.");
    goHome("groups");
  }
  return { annotator: state.annotator, what, isInSight, bringBack };
}

const naming = (group, members, gloss) => ({
  members: members.map(({ person, start, end }) => [person, start, end]),
  hands: members.map(({ hand }) => hand),
  gloss,
  annotator: state.annotator,
  variant_of: group.variantOf,
});

/** A token that is not this variant is still a token, so it gets its first gloss back. */
async function switchVariant(group, member) {
  const isVariant = member.own === false;
  const gloss = isVariant ? member.gloss : group.variantOf;
  const step = stepFor(group, `accepting a sign as ${gloss}`);
  const answer = await storeStep(step, "groups", { ...naming(group, [member], gloss), overturn: true });
  toast(`You have accepted that sign as ${gloss}.`);
  reportExamples(answer, "That sign");
  await prune(group, member, !isVariant);
}

/** A click on a member that has a gloss is a verdict: against it, or for it again. */
async function dispute(group, member) {
  if (group.variantOf) return switchVariant(group, member);
  const { person, start, end, gloss } = member;
  const accepted = member.own === false;
  const said = { person, start, end, proposed: [start, end], score: null, gloss, accepted, annotator: state.annotator };
  const step = stepFor(group, `${accepted ? "accepting" : "rejecting"} a sign as ${gloss}`);
  const answer = await storeStep(step, "verdicts", said);
  toast(`You have ${accepted ? "accepted" : "rejected"} that sign as ${gloss}.`);
  reportExamples(answer, "That sign");
  await prune(group, member, !accepted);
}

/** The group stays in sight, so that a second Enter names nothing unseen. */
async function name(group) {
  const [typed, kept] = [box.value.trim(), targets()];
  if (!typed || !kept.length) return box.focus();
  const step = stepFor(group, `naming ${several(kept.length, "sign")} ${typed}`);
  const { gloss, accepted, tokens, imported = 0 } = await storeStep(step, "groups", naming(group, kept, typed));
  const news = [
    `${several(tokens + imported, "sign")} accepted as ${gloss}${tokens + imported ? ", which can now be searched for" : ""}.`,
    imported && `${imported} will count as ${group.variantOf} until you correct your files. \`signlookup audit\` lists them.`,
    accepted > tokens + imported && `Another annotator disputes ${accepted - tokens - imported} more, which will not count.`,
    accepted < kept.length && `You had rejected ${kept.length - accepted} as ${gloss}, and that stands.`,
  ];
  toast(news.filter(Boolean).join(" "));
  if (box.value.trim() === typed) box.value = "";
}

/** One at a time, since each acts on the group as the one before has left it. */
async function store(work) {
  if (isStoring) return;
  isStoring = true;
  showButton();
  await work(current()).catch(complain);
  await load().catch(complain);
  isStoring = false;
  showButton();
}

function click(member, { detail }) {
  if (member.gloss) return detail < 2 && store((group) => dispute(group, member));
  prune(current(), member, !member.leftOut).catch(complain);
  showButton();
}

function showButton() {
  const kept = targets();
  const verb = kept.some((member) => member.own) ? "Rename" : "Name";
  $("#group-save").textContent = `${verb} ${several(kept.length, "sign")}`;
  $("#group-save").title = kept[0]?.gloss ? `Those that are now ${kept[0].gloss}` : "";
  $("#group-save").disabled = isStoring || !kept.length;
}

function chip(group) {
  const names = namesOf(group);
  const made = element("button");
  made.append(element("b", group.number), element("bdi", names.length ? `✓ ${names.join(", ")}` : (group.variantOf ?? group.words[0])));
  made.title = several(group.members.length, "sign");
  made.classList.toggle("named", names.length > 0);
  made.setAttribute("aria-pressed", group === current());
  made.addEventListener("click", () => {
    open(group);
    $("#group-list [aria-pressed=true]").focus();
  });
  return made;
}

function open(group) {
  if (group?.number !== state.group) box.value = "";
  state.group = group?.number ?? null;
  $("#group-list").replaceChildren(...groups.map(chip));
  $("#group-form").hidden = !group;
  say($("#group-summary"), group ? summary(group) : "There are no groups. `signlookup discover` finds signs that recur.");
  showMembers(group?.members ?? [], click);
  // On a small screen, the start page's other parts leave no room for the members.
  if (group?.key !== scrolledTo) $("#members").firstElementChild?.scrollIntoView({ block: "nearest" });
  scrolledTo = group?.key;
  showButton();
  emit("group");
}

function summary({ members, words, variantOf }) {
  if (variantOf) {
    const signers = new Set(members.map(personOf).map((person) => person.signer || person.id));
    const form = `One form of ${variantOf}: ${several(members.length, "token")} by ${several(signers.size, "signer")}.`;
    return `${form} Click those that do not belong, and name the variant.`;
  }
  const text = words.length ? ` The text suggests: ${words.join(", ")}.` : "";
  return `${several(members.length, "sign")}. Click those that do not belong.${text}`;
}

async function load() {
  const turn = ++loads;
  isLoading = true;
  await caughtUp();
  const loaded = await get("groups", { annotator: state.annotator });
  await updateCorpus();
  if (turn !== loads) return;
  isLoading = false;
  if (state.page !== "groups") return;
  const shown = current()?.key;
  groups = loaded.filter(({ members }) => members.every(personOf));
  for (const { members, leftOut } of groups) {
    members.forEach((member, position) => Object.assign(member, { position, leftOut: leftOut.includes(position) }));
  }
  // After another `discover`, a name that is half typed was meant for another group.
  if (shown && shown !== current()?.key) box.value = "";
  open(current() ?? groups.find((group) => !namesOf(group).length) ?? groups[0]);
}

$("#group-form").addEventListener("submit", (event) => {
  event.preventDefault();
  store(name);
});

// A name is typed next, and outside the box its letters would be keys.
for (const list of [$("#members"), $("#group-list")]) {
  list.addEventListener("click", ({ detail }) => detail && box.focus({ preventScroll: true }));
}

on("page", () => (scrolledTo = undefined));

for (const event of ["page", "outdated", "filed", "stored"]) {
  on(event, () => state.page === "groups" && load().catch(complain));
}
