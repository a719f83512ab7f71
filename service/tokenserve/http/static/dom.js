export const COLOURS = 5;

/** Strings become text nodes, so nothing that a user or the server says is read as markup. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const withCommas = new Intl.NumberFormat("en").format;

export function counted(number, noun) {
  return `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** Wraps a job so that one run goes at a time, and any number of calls meanwhile cause one more. */
export function oneAtATime(job) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}
