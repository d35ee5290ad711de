// Downloading the verdicts.

import { download, get, inOrder } from "./api.js";
import { $, complain, openDialog } from "./dom.js";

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
      complain(error);
    }
  });
}
