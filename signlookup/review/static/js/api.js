// Requests to the server. Its refusals are plain sentences, which become errors.

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The server does not answer. Is `signlookup serve` still running?");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const address = (path, values) => (values ? `${path}?${new URLSearchParams(values)}` : path);

export const get = async (path, values) => (await request(address(path, values))).json();

export async function post(path, values) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(values) })).json();
}

export async function upload(blob, name) {
  return (await request(address("uploads", { name }), { method: "POST", body: blob })).json();
}

export async function download(path, values) {
  const response = await request(address(path, values));
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Splits a list of hits into as many as fit in one request. */
export function inBatches(hits, size = 1000) {
  return Array.from({ length: Math.ceil(hits.length / size) }, (_, n) => hits.slice(n * size, (n + 1) * size));
}

let queue = Promise.resolve();
let unsent = 0;

/** Runs a job that only reads, once the server has every change before it. */
export function readInOrder(job) {
  const done = queue.then(job);
  queue = done.catch(() => {});
  return done;
}

/** Runs after every job before it, so that the server sees changes in the user's order. */
export function inOrder(job) {
  unsent += 1;
  return readInOrder(() => Promise.resolve().then(job).finally(() => (unsent -= 1)));
}

/** Waits until the server has heard of every change so far. */
export const caughtUp = () => queue;

addEventListener("beforeunload", (event) => unsent && event.preventDefault());

// The server cuts each clip on demand, so they queue: a verdict must not wait behind twenty.
const AT_ONCE = 2;
const KEPT = 300;
const clips = new Map();
const waiting = [];
let running = 0;

/** The clip at `path` as {blob, notice}, or null if it was dropped. An urgent one goes first. */
export function clip(path, urgent = false) {
  if (!clips.has(path)) {
    clips.set(path, new Promise((resolve, reject) => waiting.push({ path, resolve, reject })));
    if (clips.size > KEPT) clips.delete(clips.keys().next().value);
  }
  const place = waiting.findIndex((job) => job.path === path);
  if (urgent && place > 0) waiting.unshift(...waiting.splice(place, 1));
  const promised = clips.get(path);
  work(urgent);
  return promised;
}

export const hasClip = (path) => clips.has(path);

/** Forget the clips that have not been begun. */
export function dropWaitingClips() {
  for (const job of waiting.splice(0)) {
    clips.delete(job.path);
    job.resolve(null);
  }
}

async function work(urgent) {
  if (running >= AT_ONCE + urgent || !waiting.length) return;
  const job = waiting.shift();
  running += 1;
  try {
    const response = await request(job.path);
    const notice = decodeURIComponent(response.headers.get("X-Notice") ?? "");
    // The file may be back by the next time that it is wanted.
    if (notice) clips.delete(job.path);
    job.resolve({ blob: await response.blob(), notice });
  } catch (error) {
    clips.delete(job.path);
    job.reject(error);
  }
  running -= 1;
  work(false);
}
