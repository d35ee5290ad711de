// Exporting the verdicts.

import { download, get, post, readInOrder } from "./api.js";
import { $, complain, element, openDialog, say, several } from "./dom.js";

const dialog = $("#export");
const [rejections, folders, result] = [$("#export-rejected"), $("#export-folder"), $("#export-result")];
let choices = null;

export async function openExport() {
  choices = await readInOrder(() => get("export/choices"));
  folders.replaceChildren(...choices.folders.map((folder) => new Option(folder)));
  folders.parentElement.hidden = choices.folders.length < 2;
  $("#export-own").disabled = !choices.folders.length;
  say(
    $("#export-own span"),
    choices.folders.length
      ? "Copies of your ELAN files, with the accepted signs on their gloss tiers"
      : "For this, `signlookup import` your ELAN files",
  );
  result.hidden = true;
  showCounts();
  openDialog(dialog);
}

function showCounts() {
  const { all, unplaced } = choices;
  const total = ({ accepted, rejected }) => accepted + (rejections.checked ? rejected : 0);
  const counted = `${all.accepted} accepted${rejections.checked ? ` and ${all.rejected} rejected` : ""}`;
  $("#export-count").textContent = `${counted}, over all glosses and annotators.`;
  $("#export-unplaced").hidden = !total(unplaced);
  $("#export-unplaced").textContent =
    `ELAN files hold ${total(all) - total(unplaced)} of these ${several(total(all), "verdict")}. ` +
    `They leave out ${total(unplaced)} whose signing is not in the index. The CSV holds all.`;
}

async function writeCopies() {
  const { folder, files, warnings } = await post("export/own-tiers", { folder: folders.value, rejected: rejections.checked });
  $("p", result).textContent = `Wrote ${several(files, "ELAN file")} to ${folder}. Check the hands in ELAN.`;
  $("ul", result).replaceChildren(...warnings.map((warning) => element("li", warning)));
  result.hidden = false;
}

let isExporting = false;

async function perform(work) {
  if (isExporting) return;
  isExporting = true;
  dialog.setAttribute("aria-busy", true);
  $(".problem", dialog).replaceChildren();
  await work().catch(complain);
  dialog.setAttribute("aria-busy", false);
  isExporting = false;
}

for (const choice of dialog.querySelectorAll("[data-format]")) {
  const values = () => ({ ...choice.dataset, rejected: rejections.checked });
  choice.addEventListener("click", () => perform(() => download("export", values()).then(() => dialog.close())));
}
$("#export-own").addEventListener("click", ({ detail }) => detail < 2 && perform(writeCopies));
rejections.addEventListener("change", showCounts);
