// The one way in which a page learns that the index has changed, whoever has changed it.

import { get } from "./api.js";

const INTERVAL = 2000;
const watchers = [];

/**
 * Calls `load` whenever the footage, metadata, imports, entries, links or groups have changed, and
 * with `verdicts` also after anyone's verdict. Its calls never overlap, and one that fails is repeated.
 *
 * Returns a function that looks for a change at once, and waits for `load` if there is one. Its first
 * call always loads, so a page starts with it.
 */
export function watchIndex(load, { verdicts = false } = {}) {
  let seen = null;
  let loading = Promise.resolve();
  async function loadIfNew(version) {
    const now = verdicts ? `${version.index} ${version.verdicts}` : version.index;
    if (now !== seen) await load();
    seen = now;
  }
  const follow = (version) => (loading = loading.catch(() => {}).then(() => loadIfNew(version)));
  watchers.push(follow);
  return async () => follow(await get("version"));
}

async function poll() {
  // A server that has stopped is reported by whatever the user does next.
  const version = watchers.length && !document.hidden && (await get("version").catch(() => null));
  if (version) watchers.forEach((follow) => follow(version).catch(() => {}));
}

const pollForever = () => setTimeout(() => poll().then(pollForever), INTERVAL);
pollForever();
addEventListener("focus", poll);
document.addEventListener("visibilitychange", poll);
