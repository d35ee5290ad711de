// Everything that the user can do, by a button's data-do or by a key.

import { $, complain, element, isField, keyOf, openDialog } from "./dom.js";
import { openExport } from "./exporting.js";
import { focusChosen, move } from "./grid.js";
import { goHome } from "./home.js";
import { judge, nudge } from "./judging.js";
import { keepHit, keepQuery } from "./keeping.js";
import { refine, showMore } from "./search.js";
import { openSpan, openTrim } from "./span.js";
import { mirror, nextExample, showEdge, step, toggle, toggleContext } from "./stage.js";
import { undo } from "./undo.js";
import { openWebcam } from "./webcam.js";
import { openWord } from "./words.js";
import { nextGloss } from "./worklist.js";

const nudging = (edge, frames) => () => {
  nudge(edge, frames);
  showEdge(edge);
};

// Each group is a line of the help: its text, then [name, key, action] for each key on it.
const ON_HITS = [
  ["Accept or reject, and go on", ["accept", "A", () => judge(true)], ["reject", "R", () => judge(false)]],
  [
    "Choose a hit",
    ["left", "←", () => move(-1)],
    ["right", "→", () => move(1)],
    ["up", "↑", () => move(0, -1)],
    ["down", "↓", () => move(0, 1)],
  ],
  ["Start a frame earlier, later", ["startEarlier", "Q", nudging("start", -1)], ["startLater", "W", nudging("start", 1)]],
  ["End a frame earlier, later", ["endEarlier", "O", nudging("end", -1)], ["endLater", "P", nudging("end", 1)]],
  ["Pause", ["pause", "Space", () => toggle("paused")]],
  ["Step a frame back, on", ["back", ",", () => step(-1)], ["on", ".", () => step(1)]],
  ["Slow motion", ["slow", "S", () => toggle("slow")]],
  ["Context: the whole picture, before and after", ["context", "C", toggleContext]],
  ["The query's next example", ["example", "X", nextExample]],
  ["Mirror the query", ["mirror", "F", mirror]],
  ["Trim the query", ["trim", "T", openTrim]],
  ["Keep the query, the hit as an example", ["keepQuery", "J", keepQuery], ["keepHit", "K", keepHit]],
  ["More like the accepted", ["refine", "M", refine]],
  ["Show more hits", ["more", "N", showMore]],
];
const ANYWHERE = [
  ["Undo", ["undo", "Z", undo]],
  ["Search for a gloss", ["gloss", "/", () => $("#gloss").select()]],
  [
    "Search with a clip, the webcam, a span",
    ["clip", "1", () => $("#file").click()],
    ["webcam", "2", openWebcam],
    ["span", "3", openSpan],
  ],
  ["Search by a word of the text", ["word", "4", openWord]],
  ["The next gloss with proposals to check", ["next", "G", nextGloss]],
  ["The worklist, my verdicts", ["worklist", "L", () => goHome("worklist")], ["verdicts", "V", () => goHome("verdicts")]],
  ["The groups that were discovered", ["groups", "D", () => goHome("groups")]],
  ["Export verdicts", ["export", "E", openExport]],
  ["This list", ["help", "?", () => openDialog($("#help"))]],
];
const SPELLED = { "←": "arrowleft", "→": "arrowright", "↑": "arrowup", "↓": "arrowdown", Space: " " };
// Holding a key down must not judge a whole list unseen.
const REPEATING = /^(left|right|up|down|back|on|start.*|end.*)$/;
const ONCE = /^(accept|reject|undo|keep.*|next|refine)$/;

const byName = new Map();
const byKey = new Map();
for (const group of [...ON_HITS, ...ANYWHERE]) {
  const [text, ...keys] = group;
  const term = element("dt");
  for (const [name, key, run] of keys) {
    const action = { name, run, needsHits: ON_HITS.includes(group) };
    byName.set(name, action);
    byKey.set(SPELLED[key] ?? key.toLowerCase(), action);
    term.append(element("kbd", key));
  }
  $("#keys").append(term, element("dd", text));
}

async function perform({ run }) {
  try {
    await run();
  } catch (error) {
    complain(error);
  }
}

document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-do]")?.dataset.do;
  if (!name) return;
  // After a click, Space should pause rather than press that button again.
  if (event.detail && (byName.get(name).needsHits || name === "undo")) focusChosen();
  // The second click of a double click would judge the next hit unseen, or undo the one before.
  if (event.detail < 2 || !ONCE.test(name)) perform(byName.get(name));
});

// A held Enter presses the focused button again and again, and goes on to whatever has the focus next.
addEventListener(
  "keydown",
  (event) => {
    const repeats = REPEATING.test(event.target.dataset?.do) || event.target.matches("#span-back, #span-on");
    if (event.key !== "Enter" || !event.repeat || repeats) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

document.addEventListener("keydown", (event) => {
  if ($("dialog[open]") || event.defaultPrevented) return;
  if (isField(event.target)) return event.key === "Escape" && focusChosen();
  const undoing = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  const action = byKey.get(undoing ? "z" : keyOf(event));
  if (!action || (action.needsHits && $("#review").hidden)) return;
  if (action.name === "pause" && event.target.matches("button:not(.card), input")) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.test(action.name)) perform(action);
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => $("#review").hidden || focusChosen());
}
