// The commands, with their keys and their buttons. Letters are no commands, since they type a gloss.

import { $, element, toast } from "../dom.js";
import { playback } from "../loop.js";
import { on } from "../state.js";
import { clearTyping, complete, isSeen, isTyping, mark, take, takeTyped } from "./choices.js";
import { addOtherHand, addSign, drop, givePlaceholder, join, nudge, split, turnHands } from "./editing.js";
import { player, toggle, view } from "./stage.js";
import { finish, go, reopen } from "./stretches.js";
import { act, select, undo, work } from "./work.js";

function move(by) {
  const places = [...work.signs, null];
  select(places[Math.min(Math.max(places.indexOf(work.current) + by, 0), work.signs.length)]);
}

async function takeBack() {
  const name = await undo();
  toast(name ? `Undone: ${name}` : "There is nothing to undo. Go back to a sign to change it.");
}

// Those with `repeats` go on while their key is held. Those with a `setting` act at once.
const COMMANDS = {
  previous: { keys: ["ArrowLeft"], shown: "←", repeats: true, run: () => move(-1) },
  next: { keys: ["ArrowRight"], shown: "→", repeats: true, run: () => move(1) },
  drop: { keys: ["-", "Delete"], shown: "-", label: "Drop", run: drop },
  split: { keys: ["/"], shown: "/", label: "Split", run: () => split(playback.paused ? player.time : NaN) },
  join: { keys: ["+"], shown: "+", label: "Join", run: join },
  add: { keys: ["*", "Insert"], shown: "*", label: "Add", run: () => addSign() },
  "start-earlier": { keys: ["Control+ArrowLeft", "Alt+ArrowLeft"], shown: "Ctrl ←", repeats: true, run: () => nudge("start", -1) },
  "start-later": { keys: ["Control+ArrowRight", "Alt+ArrowRight"], shown: "→", repeats: true, run: () => nudge("start", 1) },
  "end-earlier": { keys: ["Shift+ArrowLeft"], shown: "Shift ←", repeats: true, run: () => nudge("end", -1) },
  "end-later": { keys: ["Shift+ArrowRight"], shown: "→", repeats: true, run: () => nudge("end", 1) },
  hands: { keys: ["ArrowUp"], shown: "↑", label: "Hands", run: () => turnHands(1) },
  "hands-back": { keys: ["ArrowDown"], run: () => turnHands(-1) },
  "other-hand": { keys: ["&"], shown: "&", label: "Other hand", run: addOtherHand },
  context: { keys: [" "], shown: "Space", label: "Context", setting: "inContext" },
  slow: { keys: [","], shown: ",", label: "Slow", setting: "slow" },
  pause: { keys: ["."], shown: ".", label: "Pause", setting: "paused" },
  undo: { keys: ["Control+z"], shown: "Ctrl Z", label: "Undo", run: takeBack },
  placeholder: { keys: ["?"], run: givePlaceholder },
  finish: { keys: ["Enter"], run: () => work.current || finish() },
  reopen: { keys: [], run: reopen },
  before: { keys: ["PageUp"], run: () => go("before") },
  after: { keys: ["PageDown"], run: () => go("after") },
  unglossed: { keys: [], run: () => go("next") },
  random: { keys: [], run: () => go("random") },
};
const PAIRS = { previous: "Sign", "start-earlier": "Start", "end-earlier": "End" };
const WHILE_TYPING = { Enter: takeTyped, Tab: complete, Escape: clearTyping, ArrowDown: () => mark(1), ArrowUp: () => mark(-1) };
const byKey = new Map(Object.values(COMMANDS).flatMap((command) => command.keys.map((key) => [key, command])));

function perform(command) {
  if (!work.stretch) return;
  if (command.setting) toggle(command.setting);
  // An Enter that comes before the question is on the screen must not answer it.
  else if (command !== COMMANDS.finish || !work.pending) act(command.run);
}

// In milliseconds. Keys that follow a digit that was not taken are meant for later signs, until such a pause.
const PAUSE = 600;
let ignoredAt = -Infinity;

function takeIfSeen(digit, time) {
  if (isSeen() || !(work.current || work.pending)) return take(digit - 1);
  ignoredAt = time;
  toast(`The ${digit} came before the suggestions, so it was not taken. Nor is any key after it, until you pause.`, true);
}

function nameOf(event) {
  // AltGr reports Control and Alt together, and only makes a character.
  if (event.key.length === 1 && (event.ctrlKey || event.metaKey) === event.altKey) return event.key;
  if (event.key.length === 1 && event.altKey) return event.key;
  const key = event.code === "KeyZ" && !/^[a-z]$/i.test(event.key) ? "z" : event.key;
  const held = { Control: event.ctrlKey || event.metaKey, Alt: event.altKey, Shift: event.shiftKey };
  return [...Object.keys(held).filter((name) => held[name]), key].join("+");
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (!event.key || event.isComposing || event.keyCode === 229 || target === $("#annotator")) return;
  const key = nameOf(event);
  if (target.matches("button, a") && (key === "Enter" || key === " ")) return;
  if (event.timeStamp - ignoredAt < PAUSE) {
    ignoredAt = event.timeStamp;
    return event.preventDefault();
  }
  const command = isTyping() ? null : byKey.get(key);
  const run = isTyping() ? WHILE_TYPING[key] : /^[1-9]$/.test(key) ? () => takeIfSeen(key, event.timeStamp) : command && (() => perform(command));
  if (!run) return key.length === 1 && $("#typed").focus();
  event.preventDefault();
  if (!event.repeat || (command?.repeats && !work.pending)) run();
});

// A click leaves the keyboard with the box for the gloss.
document.addEventListener("mousedown", (event) => {
  if (!event.target.closest("button, #lanes")) return;
  event.preventDefault();
  document.activeElement.blur();
  $("#typed").focus();
});
document.addEventListener("click", ({ target, detail }) => {
  const command = COMMANDS[target.closest("[data-do]")?.dataset.do];
  if (command && (detail < 2 || command.repeats)) perform(command);
});

let pair = null;
for (const [name, { shown, label = "" }] of Object.entries(COMMANDS)) {
  if (!shown) continue;
  const button = Object.assign(element("button"), { className: "quiet", ariaLabel: label || name.replace("-", " ") });
  button.dataset.do = name;
  button.append(element("kbd", shown), label);
  if (name in PAIRS) {
    pair = Object.assign(element("span"), { className: "pair" });
    pair.append(button, ` ${PAIRS[name]}`);
    $("#commands").append(pair);
  } else if (label) $("#commands").append(button);
  else pair.lastChild.before(button);
}

on("playback", () => {
  for (const [name, { setting }] of Object.entries(COMMANDS)) {
    if (setting) $(`[data-do="${name}"]`).ariaPressed = { ...playback, ...view }[setting];
  }
});
