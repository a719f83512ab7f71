// A browser may block storage or have no room in it, and then even naming it throws. So `storageName` is its name.

function attempt(storageName, use, otherwise) {
  try {
    return use(window[storageName]);
  } catch {
    return otherwise;
  }
}

export const recall = (storageName, item) => attempt(storageName, (storage) => storage.getItem(item), null);
export const forget = (storageName, item) => attempt(storageName, (storage) => storage.removeItem(item));
export const itemsStartingWith = (storageName, start) =>
  attempt(storageName, Object.keys, []).filter((item) => item.startsWith(start));

/** Says whether it worked. If not, the old value is still there. */
export const remember = (storageName, item, value) =>
  attempt(storageName, (storage) => storage.setItem(item, value) ?? true, false);
