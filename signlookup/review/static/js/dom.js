// Small pieces of page. Users' text only ever goes in as textContent.

export const $ = (selector, root = document) => root.querySelector(selector);

export const button = (action) => $(`#review [data-do="${action}"]`);

export function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

export function clock(seconds, decimals = 2) {
  const unit = 10 ** decimals;
  const ticks = Math.round(seconds * unit);
  const minutes = Math.floor(ticks / unit / 60);
  const rest = ((ticks - minutes * 60 * unit) / unit).toFixed(decimals);
  const tail = rest.padStart(decimals ? decimals + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${tail}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${tail}`;
}

export const several = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Writes a message, with the commands that it has in backticks set as code. */
export function say(place, text) {
  const parts = text.split(/`(signlookup [^`]*)`/);
  place.replaceChildren(...parts.map((part, n) => (n % 2 ? element("code", part) : part)).filter(Boolean));
}

let toastTimer;

export function toast(text, isError = false) {
  say($("#toast"), text);
  $("#toast").classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").replaceChildren(), isError ? 10_000 : 5000);
}

/** An open dialog covers the toast, so it shows the error itself. */
export function complain({ message }) {
  const problem = $("dialog[open] .problem");
  if (problem) say(problem, message);
  else toast(message, true);
}

export const busy = (text) => Object.assign($("#busy"), { textContent: text, hidden: !text });

/** Dims all of `outline`'s picture but the box. */
export function showBox(outline, [left, top, right, bottom]) {
  outline.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
}

/** Gives a video's parent its shape, so that an outline can be laid over the picture. */
export function followShape(video) {
  video.addEventListener("loadedmetadata", () => {
    video.parentElement.style.setProperty("--shape", video.videoWidth / video.videoHeight);
  });
}

export function openDialog(dialog) {
  $(".problem", dialog).replaceChildren();
  dialog.showModal();
}

/** The letter of a key press, or its place on the keyboard where the layout is not Latin. */
export function keyOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !event.key) return "";
  const latin = /^[ -~]+$/.test(event.key);
  return (latin ? event.key : event.code.replace(/^Key/, "")).toLowerCase();
}

/** Whether keys pressed there are its own, rather than the page's. */
export const isField = (target) => target.matches("input:not([type]), select");

let pointing = false;
addEventListener("pointerdown", () => (pointing = true), true);
addEventListener("keydown", () => (pointing = false), true);

/** A choice made with the pointer is final. One made with the arrows may be on the way to another. */
export const byPointer = () => pointing;
