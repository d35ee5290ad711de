// Rows of the start page's tables.

import { complain, element } from "./dom.js";

/** How many rows are shown at first, and how many more each time. */
export const ROWS = 100;

/** A gloss and then other cells. A click anywhere on it calls `open`, if there is one. */
export function tableRow(gloss, cells, open) {
  const name = Object.assign(element("button", gloss), { className: "plain", dir: "auto", disabled: !open });
  const [row, head] = [element("tr"), element("th")];
  head.scope = "row";
  head.append(name);
  row.append(head, ...cells.map((text) => element("td", text)));
  if (open) row.addEventListener("click", () => open().catch(complain));
  return row;
}

/** For finding as one types: without letter case or accents. */
export const folded = (text) => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toLowerCase().trim();
