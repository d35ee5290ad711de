// How much of a person's signing is glossed, in words.

/** Rounding never makes it seem finished, or not begun. */
export const percent = (done, left) =>
  `${left ? Math.min(Math.max(Math.round(100 * done), done ? 1 : 0), 99) : 100}%`;
