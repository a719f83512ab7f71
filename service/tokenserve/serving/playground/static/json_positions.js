// Finds places in JSON: that of its first fault, and that of a field. JSON.parse gives neither in every browser.

const DEEPEST = 500;
const SPACE = /[ \t\r\n]*/y;
const PLAIN_CHARACTERS = /[^"\\\0-\x1f]*/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const LITERAL = /(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)(?![\w.])/y;
// What people write where JSON wants something else. Each is tried on the text at the fault.
const MISTAKES = [
  [/^[“”„‘’]/, () => 'this is a curly quote, and JSON needs a straight one (")'],
  [/^['`]/, () => 'this is a single quote, and JSON needs a double one (")'],
  [/^(\/[/*]|#)/, () => "JSON has no comments"],
  [/^(True|False|None)\b/, ([word]) => `JSON writes ${word} as ${word === "None" ? "null" : word.toLowerCase()}`],
  [/^(\.\.\.|…)/, () => "something has been left out here"],
  [/^[\p{Z}\p{C}]/u, ([char]) => `this is the invisible character ${codeOf(char)}, which JSON allows only in a string`],
];

const codeOf = (char) => `U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

class JsonError extends Error {
  constructor(at, cause) {
    super(cause);
    this.at = at;
  }
}

/** Reads JSON for its form alone. `onValue` is given each value's path, start and end, the inner values first. */
class JsonScanner {
  at = 0;
  path = [];

  constructor(text, onValue = () => {}) {
    Object.assign(this, { text, onValue });
  }

  whole() {
    this.value();
    if (this.next()) this.fail("there is more after the end of the JSON; give one request at a time");
  }

  take(pattern) {
    pattern.lastIndex = this.at;
    const isThere = pattern.test(this.text);
    if (isThere) this.at = pattern.lastIndex;
    return isThere;
  }

  /** The next character that is not a space, or undefined at the end. */
  next() {
    this.take(SPACE);
    return this.text[this.at];
  }

  fail(cause) {
    const rest = this.text.slice(this.at, this.at + 8);
    if (!rest) throw new JsonError(this.opened ?? this.at, `this ${this.text[this.opened] ?? "JSON"} is never closed`);
    const [pattern, causeOf] = MISTAKES.find(([each]) => each.test(rest)) ?? [];
    throw new JsonError(this.at, pattern ? causeOf(rest.match(pattern)) : cause);
  }

  value() {
    const [first, start] = [this.next(), this.at];
    if (first === "{") this.items("}", () => this.name());
    else if (first === "[") this.items("]", (index) => index);
    else if (first === '"') this.string();
    else if (!this.take(LITERAL)) this.fail("a value belongs here, such as a number or a text in double quotes");
    this.onValue(this.path, start, this.at);
  }

  items(closer, keyOf) {
    const outer = this.opened;
    if (this.path.length >= DEEPEST) throw new JsonError(this.at, "this is nested too deep");
    this.opened = this.at++;
    for (let index = 0; this.next() !== closer; index++) {
      if (index > 0) this.comma(closer);
      this.path.push(keyOf(index));
      this.value();
      this.path.pop();
    }
    this.at += 1;
    this.opened = outer;
  }

  comma(closer) {
    if (this.next() !== ",")
      this.fail(`a comma or ${closer} belongs before this, or a quote before it lacks a backslash`);
    const comma = this.at++;
    if (this.next() === closer) throw new JsonError(comma, "JSON allows no comma after the last item");
  }

  name() {
    if (this.next() !== '"') this.fail("a name in double quotes belongs here");
    const start = this.at;
    this.string();
    const name = JSON.parse(this.text.slice(start, this.at));
    if (this.next() !== ":") this.fail("a colon belongs before this");
    this.at += 1;
    return name;
  }

  string() {
    const start = this.at++;
    do this.take(PLAIN_CHARACTERS);
    while (this.take(ESCAPE));
    const char = this.text[this.at];
    if (char === '"') return void (this.at += 1);
    if (char === undefined) throw new JsonError(start, "this quote is never closed");
    if (char === "\\") throw new JsonError(this.at, "this backslash starts no escape; write \\\\ for a backslash");
    const curly = this.text.slice(start, this.at).search(/”[\s,:}\]]*$/);
    if (curly >= 0) throw new JsonError(start + curly, MISTAKES[0][1]());
    if (char === "\n") throw new JsonError(this.at, "a string has a line break; close the string, or write \\n");
    throw new JsonError(this.at, `a string has the character ${codeOf(char)}; write ${JSON.stringify(char).slice(1, -1)}`);
  }
}

export function parsedOrNothing(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** The first fault, as its `at` and its `message`, or null. */
export function firstErrorIn(text) {
  try {
    new JsonScanner(text).whole();
    return null;
  } catch (error) {
    if (error instanceof JsonError) return error;
    throw error;
  }
}

/** The steps of a path such as messages[2].content. */
export const stepsOf = (param) => param.match(/[^.[\]]+/g) ?? [];

/** The start and end of the value at a path, or else of the nearest value around it. Null if that is the whole. */
export function spanOf(text, steps) {
  let [depth, span] = [0, null];
  const scanner = new JsonScanner(text, (path, start, end) => {
    if (path.length <= depth || !path.every((key, index) => String(key) === steps[index])) return;
    [depth, span] = [path.length, [start, end]];
  });
  if (!firstErrorIn(text)) scanner.whole();
  return span;
}

export function lineAndColumn(text, at) {
  const lines = text.slice(0, at).split("\n");
  return { line: lines.length, column: [...lines.at(-1)].length + 1 };
}
