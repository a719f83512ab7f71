// A browser may block storage or have no room in it, and then even naming it throws. So `place` is its name.

function attempt(place, use, otherwise) {
  try {
    return use(window[place]);
  } catch {
    return otherwise;
  }
}

export const recall = (place, item) => attempt(place, (storage) => storage.getItem(item), null);
export const forget = (place, item) => attempt(place, (storage) => storage.removeItem(item));

/** Says whether it worked. If not, the old value is still there. */
export const remember = (place, item, value) =>
  attempt(place, (storage) => storage.setItem(item, value) ?? true, false);
