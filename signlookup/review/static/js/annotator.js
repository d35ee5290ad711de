// The annotator's name, which every page of the server shares.

import { get } from "./api.js";

// A cookie belongs to the host, unlike localStorage, and so outlasts a move to another port.
const COOKIE = "signlookup-annotator";
const LIFETIME = 400 * 24 * 3600;
// The address holds a secret that is new at each start of the server.
const THIS_START = `annotator ${new URL(".", location).pathname}`;

let given = "";

function readCookie() {
  const value = document.cookie.split("; ").find((pair) => pair.startsWith(`${COOKIE}=`));
  return Object.fromEntries(new URLSearchParams(value?.slice(COOKIE.length + 1)));
}

function writeCookie(values) {
  document.cookie = `${COOKIE}=${new URLSearchParams(values)}; path=/; max-age=${LIFETIME}; samesite=strict`;
}

/** Gives the name that was typed last, until `serve` is given another than it was then. */
export async function loadAnnotator() {
  const told = await get("annotator");
  given = told.given?.trim() ?? "";
  const stands = (typed) => typed?.name && (!given || typed.given === given);
  const [inTab, inBrowser] = [JSON.parse(sessionStorage.getItem(THIS_START)), readCookie()];
  writeCookie(stands(inBrowser) ? inBrowser : {});
  const name = [inTab, inBrowser].find(stands)?.name ?? (given || told.login);
  // A name that is typed in another tab must not become this one's at a reload.
  sessionStorage.setItem(THIS_START, JSON.stringify({ name, given }));
  return name;
}

/** Keeps a name that the user has typed, for this tab and for the next start. */
export function rememberAnnotator(name) {
  sessionStorage.setItem(THIS_START, JSON.stringify({ name, given }));
  writeCookie({ name, given });
}
