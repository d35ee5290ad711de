// Filters by video, signer and any metadata. They hold for every list, so they are never out of sight.

import { $, byPointer, element } from "./dom.js";
import { focusChosen } from "./grid.js";
import { change, wanted } from "./search.js";
import { corpus, isFiltered, on, state } from "./state.js";

const bar = $("#filters");
// By field. A menu that has been shown stays, so that it is never taken from under the arrow keys.
const menus = new Map();

function fill(menu, first, choices) {
  const listed = JSON.stringify(choices);
  if (menu.dataset.listed === listed) return;
  menu.dataset.listed = listed;
  menu.replaceChildren(new Option(first, ""), ...choices.map((choice) => new Option(...choice)));
}

function addMenu(field) {
  const menu = element("select");
  menu.setAttribute("aria-label", field);
  menu.addEventListener("change", apply);
  $("#add-filter").before(menu);
  menus.set(field, menu);
}

function showValue(menu, value, text = value) {
  // An address may hold a value that the index no longer has.
  if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(text, value));
  menu.value = value;
  menu.classList.toggle("active", value !== "");
}

function show() {
  const { filters } = wanted();
  const fields = new Map(corpus.fields);
  for (const field of [...(fields.has("signer") ? ["signer"] : []), ...Object.keys(filters.where)]) {
    if (!menus.has(field)) addMenu(field);
  }
  fill($("#within"), "All videos", [...corpus.videos.values()].map(({ name, id }) => [name, id]));
  showValue($("#within"), String(filters.video ?? ""), "A video that has gone");
  for (const [field, menu] of menus) {
    fill(menu, `Any ${field}`, (fields.get(field) ?? []).map((value) => [`${field}: ${value}`, value]));
    showValue(menu, Object.hasOwn(filters.where, field) ? filters.where[field] : "");
  }
  const others = [...fields].filter(([field, values]) => !menus.has(field) && values.length > 1);
  fill($("#add-filter"), "Filter by…", others.map(([field]) => [field, field]));
  $("#add-filter").hidden = !others.length;
  $("#clear-filters").hidden = !isFiltered(filters);
}

function apply() {
  const where = [...menus].map(([field, menu]) => [field, menu.value]).filter(([, value]) => value);
  if (byPointer()) focusChosen();
  change({ filters: { video: Number($("#within").value) || null, where: Object.fromEntries(where) } });
}

function addChosen() {
  const field = $("#add-filter").value;
  if (!field) return;
  addMenu(field);
  show();
  menus.get(field).focus();
}

$("#within").addEventListener("change", apply);
$("#add-filter").addEventListener("change", () => byPointer() && addChosen());
$("#add-filter").addEventListener("keyup", ({ key }) => key === "Enter" && addChosen());
$("#clear-filters").addEventListener("click", () => change({ filters: { video: null, where: {} } }));
on("overview", show);
on("settings", show);
on("page", () => {
  const slot = $(state.page === "review" ? "#results .filter-slot" : "#worklist .filter-slot");
  if (bar.parentElement !== slot) slot.append(bar);
});
