// The groups that `discover` found: watch one, leave out what does not belong, and name the rest.

import { caughtUp, get, inOrder, post } from "./api.js";
import { $, complain, element, say, several, toast } from "./dom.js";
import { showMembers } from "./members.js";
import { emit, on, state, updateCorpus } from "./state.js";

const box = $("#group-name");
// By place, so that pruning outlasts a look at another group or page.
const leftOut = new Set();
let groups = [];
let isNaming = false;
let loads = 0;

const placeOf = ({ person, start }) => `${person},${start}`;
const isKept = (member) => !member.gloss && !leftOut.has(placeOf(member));
const namesOf = ({ members }) => [...new Set(members.map((member) => member.gloss).filter(Boolean))];
const current = () => groups.find((group) => group.number === state.group);

function toggle(member) {
  if (!leftOut.delete(placeOf(member))) leftOut.add(placeOf(member));
  showButton();
}

function showButton() {
  const kept = current()?.members.filter(isKept).length ?? 0;
  $("#group-save").textContent = `Name ${several(kept, "sign")}`;
  $("#group-save").disabled = isNaming || !kept;
}

function chip(group) {
  const names = namesOf(group);
  const made = element("button");
  made.append(element("b", group.number), element("bdi", names.length ? `✓ ${names.join(", ")}` : group.words[0]));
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
  showMembers(group?.members ?? [], isKept, toggle);
  showButton();
  emit("group");
}

function summary({ members, words }) {
  const text = words.length ? ` The text suggests: ${words.join(", ")}.` : "";
  return `${several(members.length, "sign")}. Click those that do not belong.${text}`;
}

async function load() {
  const turn = ++loads;
  await caughtUp();
  const loaded = await get("groups");
  await updateCorpus();
  if (turn !== loads || state.page !== "groups") return;
  groups = loaded;
  open(current() ?? groups.find((group) => !namesOf(group).length) ?? groups[0]);
}

/** The group stays in sight, so that a second Enter names nothing unseen. */
async function name() {
  const [gloss, kept] = [box.value.trim(), current().members.filter(isKept)];
  if (!gloss) return box.focus();
  const members = kept.map(({ person, start, end }) => [person, start, end]);
  const { named } = await inOrder(() => post("groups", { members, gloss, annotator: state.annotator }));
  const passed = named < kept.length ? ` You had rejected ${kept.length - named} as ${gloss}, and that stands.` : "";
  toast(`${several(named, "sign")} accepted as ${gloss}${named ? ", which can now be searched for" : ""}.${passed}`);
  if (box.value.trim() === gloss) box.value = "";
  await load();
}

$("#group-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  isNaming = true;
  showButton();
  await name().catch(complain);
  isNaming = false;
  showButton();
});

// A name is typed next, and outside the box its letters would be keys.
for (const list of [$("#members"), $("#group-list")]) {
  list.addEventListener("click", ({ detail }) => detail && box.focus({ preventScroll: true }));
}

on("page", () => state.page === "groups" && load().catch(complain));
