// This adds the search and the buttons under each clip. The site can be read without it.
// It is no module and fetches nothing, since browsers allow neither on a page opened as a file.
"use strict";

const fold = (text) =>
  text
    .replace(/[‘’ʼ´`]/g, "'")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .trim();

/** Rank an entry's terms for what was typed: 0 for a whole term, up to 3 for a part of a word. */
function rank(terms, typed) {
  if (terms.includes(typed)) return 0;
  if (terms.some((term) => term.startsWith(typed))) return 1;
  const words = typed.split(/\s+/);
  const own = terms.flatMap((term) => term.split(/[^\p{L}\p{N}]+/u));
  if (words.every((word) => own.some((one) => one.startsWith(word)))) return 2;
  return words.every((word) => terms.some((term) => term.includes(word))) ? 3 : null;
}

function setUpList(list, form) {
  const input = form.elements.q;
  const count = document.getElementById("count");
  const whole = count.textContent;
  const entries = [...list.children].map((row) => ({
    row,
    terms: row.dataset.terms.split("\n").map(fold),
  }));

  function show() {
    const typed = fold(input.value);
    const found = entries
      .map(({ row, terms }) => ({ row, rank: typed ? rank(terms, typed) : 0 }))
      .filter((entry) => entry.rank !== null)
      .sort((a, b) => a.rank - b.rank);
    list.replaceChildren(...found.map((entry) => entry.row));
    if (!typed) count.textContent = whole;
    else count.textContent = found.length ? `${found.length} of ${whole}` : "No entry matches.";
  }

  input.value = history.state?.q ?? new URLSearchParams(location.search).get("q") ?? "";
  input.addEventListener("input", show);
  // The history keeps what was typed, for a reader who comes back from an entry.
  list.addEventListener("click", () => history.replaceState({ q: input.value }, ""));
  addEventListener("pageshow", () => {
    input.value = history.state?.q ?? input.value;
    show();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) list.querySelector("a")?.click();
  });
  show();
}

function add(parent, name, properties) {
  return parent.appendChild(Object.assign(document.createElement(name), properties));
}

function setUpClip(figure) {
  const video = figure.querySelector("video");
  const [start, end, seconds] = ["start", "end", "seconds"].map((name) => +figure.dataset[name]);
  const tools = Object.assign(document.createElement("div"), { className: "tools" });
  video.after(tools);
  const play = () => video.play().catch(() => {});
  let stopAt = Infinity;

  if (end > start) {
    // Until it is played, an example shows a picture from the middle of its sign.
    video.currentTime = (start + end) / 2;
    const bar = add(tools, "div", { className: "bar", title: "The sign is in the coloured part." });
    const share = (time) => `${(100 * time) / seconds}%`;
    Object.assign(add(bar, "span").style, { left: share(start), width: share(end - start) });
    const cursor = add(bar, "i");
    // `timeupdate` comes four times a second, which is too seldom for one sign.
    const follow = () => {
      if (video.currentTime >= stopAt) video.pause();
      cursor.style.left = share(video.currentTime);
      const inSign = start <= video.currentTime && video.currentTime < end;
      figure.classList.toggle("signing", inSign && !video.paused);
    };
    const whilePlaying = () => {
      follow();
      if (!video.paused) requestAnimationFrame(whilePlaying);
    };
    video.addEventListener("play", whilePlaying);
    video.addEventListener("seeked", follow);
    video.addEventListener("pause", () => (stopAt = Infinity));
    add(tools, "button", { textContent: "Play the sign" }).onclick = () => {
      video.currentTime = start;
      stopAt = end;
      play();
    };
  }
  const all = add(tools, "button", { textContent: end > start ? "Play all" : "Play" });
  all.onclick = () => {
    video.currentTime = 0;
    stopAt = Infinity;
    play();
  };
  const slow = add(tools, "button", { textContent: "Slow" });
  slow.setAttribute("aria-pressed", false);
  slow.onclick = () => {
    video.playbackRate = video.playbackRate === 1 ? 0.5 : 1;
    slow.setAttribute("aria-pressed", video.playbackRate !== 1);
  };
  // A browser's own controls would cover the hands.
  video.controls = false;
  video.onclick = () => {
    if (!video.played.length) all.click();
    else if (video.paused) play();
    else video.pause();
  };
}

const form = document.querySelector("form");
const list = document.getElementById("entries");
form.hidden = false;
if (list) setUpList(list, form);
document.querySelectorAll("figure").forEach(setUpClip);
if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
  document.querySelector(".clips video")?.play().catch(() => {});
}
