// A browser may block storage or have no room in it, and then even naming it throws. So `place` is its name.

export function recall(place, item) {
  try {
    return window[place].getItem(item);
  } catch {
    return null;
  }
}

/** Says whether it worked. If not, the old value is gone too, since it would pass for the new one. */
export function remember(place, item, value) {
  try {
    window[place].removeItem(item);
    window[place].setItem(item, value);
    return true;
  } catch {
    return false;
  }
}
