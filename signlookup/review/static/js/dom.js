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

let toastTimer;

export function toast(text, isError = false) {
  $("#toast").textContent = text;
  $("#toast").classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), isError ? 10_000 : 3000);
}

export const complain = (error) => toast(error.message, true);

let jobs = 0;

export async function busy(text, promise) {
  jobs += 1;
  Object.assign($("#busy"), { textContent: text, hidden: false });
  try {
    return await promise;
  } finally {
    jobs -= 1;
    $("#busy").hidden = jobs === 0;
  }
}

export function openDialog(dialog) {
  const problem = $(".problem", dialog);
  if (problem) problem.textContent = "";
  dialog.showModal();
}

/** The letter of a key press, or its place on the keyboard where the layout is not Latin. */
export function keyOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !event.key) return "";
  const latin = /^[ -~]+$/.test(event.key);
  return (latin ? event.key : event.code.replace(/^Key/, "")).toLowerCase();
}

export const isTyping = (event) => event.target.matches("input:not([type]), select");
