// The page's address holds the search, so that Reload and Back return to it.

import { complain } from "./dom.js";
import { goHome } from "./home.js";
import { PAGE, ask, restore } from "./search.js";
import { on, state } from "./state.js";

const KEPT = 50;
const WHERE = "where.";
// Lists as they were left, by the number of their step in the browser's history.
const views = new Map();

function searchParts({ question, gloss, source, refined, unchecked, hits, chosen }) {
  const { asked } = question;
  const part = [asked.person ?? asked.upload, asked.start, asked.end].join();
  return {
    ...("gloss" in asked ? { gloss: asked.gloss } : { ["upload" in asked ? "clip" : "span"]: part }),
    exact: asked.exact && 1,
    as: gloss !== question.gloss && gloss,
    list: source !== "search" && source,
    refined: refined && 1,
    unchecked: unchecked && 1,
    top: hits.length > PAGE && hits.length,
    at: chosen && [chosen.person, chosen.proposed[0]].join(),
  };
}

function write(isStep = false) {
  const { page, filters } = state;
  const parts = [
    ...Object.entries(page === "review" ? searchParts(state) : { list: page === "verdicts" && page }),
    ["video", filters.video],
    ...Object.entries(filters.where).map(([field, value]) => [WHERE + field, value]),
  ];
  const hash = String(new URLSearchParams(parts.filter(([, value]) => value)));
  const step = (!isStep && history.state) || crypto.randomUUID();
  views.delete(step);
  if (page === "review") views.set(step, { ...state });
  if (views.size > KEPT) views.delete(views.keys().next().value);
  try {
    history[isStep ? "pushState" : "replaceState"](step, "", hash ? `#${hash}` : location.pathname);
  } catch {
    // Browsers limit how often the address may change, which a held arrow key can exceed.
  }
}

function askedIn(parts) {
  if (parts.has("gloss")) return { gloss: parts.get("gloss"), exact: parts.has("exact") };
  const [kind, name] = parts.has("span") ? ["span", "person"] : ["clip", "upload"];
  if (!parts.has(kind)) return null;
  const [number, start, end] = parts.get(kind).split(",").map(Number);
  return { [name]: number, start, end };
}

export async function followAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const where = [...parts].filter(([name]) => name.startsWith(WHERE));
  const filters = {
    video: Number(parts.get("video")) || null,
    where: Object.fromEntries(where.map(([name, value]) => [name.slice(WHERE.length), value])),
  };
  const asked = askedIn(parts);
  if (!asked) return goHome(parts.get("list") === "verdicts" ? "verdicts" : "worklist", filters);
  try {
    if (views.has(history.state)) return await restore(views.get(history.state), false);
    await ask(asked, {
      filters,
      revisit: true,
      gloss: parts.get("as"),
      source: parts.get("list") ?? "search",
      refined: parts.has("refined"),
      unchecked: parts.has("unchecked"),
      top: Number(parts.get("top")) || PAGE,
      at: parts.get("at")?.split(",").map(Number),
    });
  } catch (error) {
    goHome("worklist", state.filters);
    complain(error);
  }
}

let isTravelling = false;
on("page", (isStep) => {
  isTravelling = false;
  write(isStep);
});
// Until Back has arrived, the list on the screen belongs to another step.
for (const event of ["chosen", "filed"]) on(event, () => isTravelling || write());
addEventListener("popstate", () => {
  isTravelling = true;
  document.querySelector("dialog[open]")?.close();
  followAddress();
});
