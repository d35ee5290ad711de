// Downloading the verdicts.

import { download, get } from "./api.js";
import { $, openDialog } from "./dom.js";
import { inOrder } from "./judging.js";

const dialog = $("#export");

export async function openExport() {
  const { accepted, rejected } = await inOrder(() => get("verdicts"));
  $("#export-count").textContent =
    `${accepted} accepted and ${rejected} rejected, over all glosses and annotators.`;
  openDialog(dialog);
}

for (const choice of dialog.querySelectorAll("[data-format]")) {
  choice.addEventListener("click", async () => {
    try {
      await download("export", { ...choice.dataset, rejected: $("#export-rejected").checked });
      dialog.close();
    } catch (error) {
      $(".problem", dialog).textContent = error.message;
    }
  });
}
