// The start page's list of how much of each video is glossed, and its ways into the glossing view.

import { get } from "../api.js";
import { watchIndex } from "../changes.js";
import { $, element, several } from "../dom.js";
import { corpus, on, placeName, state, updateCorpus } from "../state.js";
import { percent } from "./share.js";

const FEW = 3;
const MORE = 50;
let rows = null;
let shown = FEW;

function make(tag, properties, ...children) {
  const made = Object.assign(element(tag), properties);
  made.append(...children);
  return made;
}

function length(seconds) {
  if (seconds >= 5400) return `${(seconds / 3600).toFixed(1)} h`;
  return seconds >= 90 ? `${Math.round(seconds / 60)} min` : `${Math.ceil(seconds)} s`;
}

const opening = (hash) => () => location.assign(`gloss.html#${new URLSearchParams(hash)}`);
const summary = make("p", { className: "muted" });
const next = make("button", { id: "gloss-next", onclick: opening({ way: "next" }) });
const random = make("button", { id: "gloss-random", className: "quiet", onclick: opening({ way: "random" }) }, "Random stretch");
const more = make("button", { className: "quiet small", onclick: () => draw((shown += MORE)) });
const body = make("tbody");
const sheet = make(
  "section",
  { id: "glossing", className: "sheet", hidden: true, ariaLabel: "Glossing" },
  make("div", { className: "bar small" }, summary, random, next),
  make("table", {}, body),
  more,
);

function row({ person, done, left }) {
  const name = placeName(corpus.people.get(person));
  return make(
    "tr",
    { onclick: opening({ way: "next", person }) },
    make("th", { scope: "row" }, make("button", { className: "plain", title: name, dir: "auto" }, name)),
    make("td", {}, make("progress", { max: 1, value: done, ariaLabel: "Glossed in full" }), percent(done, left)),
    make("td", {}, left ? `${length(left)} left` : "Finished"),
  );
}

function draw() {
  // What has been begun comes first, and what is finished last.
  const stage = ({ done, left }) => (left ? Number(!done) : 2);
  // The list takes its room before its figures come, so that the worklist does not move under a click.
  const known = rows ?? [...corpus.people.keys()].map((person) => ({ person, done: 0, left: 1 }));
  const listed = known.filter(({ person }) => corpus.people.has(person)).sort((a, b) => stage(a) - stage(b));
  const left = listed.reduce((sum, one) => sum + one.left, 0);
  summary.replaceChildren(
    element("b", "Gloss sign by sign"),
    " ",
    left ? `About ${length(left)} of signing is not glossed in full.` : "All the signing is glossed in full.",
  );
  next.textContent = listed.some((one) => !stage(one)) ? "Continue glossing" : "Start glossing";
  next.hidden = random.hidden = !left;
  body.replaceChildren(...listed.slice(0, shown).map(row));
  more.hidden = listed.length <= shown;
  more.textContent = `Show ${several(Math.min(listed.length - shown, MORE), "more person", "more people")}`;
  sheet.classList.toggle("waiting", !rows);
  sheet.hidden = !listed.length || state.page !== "worklist";
}

async function load() {
  // Nobody sees the list during a review, when verdicts come fastest.
  if ($("#start").hidden) return;
  await updateCorpus();
  rows = await get("gloss/progress");
  draw();
}

watchIndex(load, { verdicts: true });

$("#worklist").before(sheet);
draw();
on("overview", draw);
// The rest of the page reports a server that does not answer.
on("page", () => {
  draw();
  load().catch(() => {});
});
