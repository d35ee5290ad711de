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
  let [seen, latest] = [null, null];
  let loading = Promise.resolve();
  // Changes that come during a slow load, as while `link` runs, are all met by the next one.
  async function loadIfNew() {
    const now = latest;
    if (now !== seen) await load();
    seen = now;
  }
  function follow(version) {
    latest = verdicts ? `${version.index} ${version.verdicts}` : version.index;
    return (loading = loading.catch(() => {}).then(loadIfNew));
  }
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
