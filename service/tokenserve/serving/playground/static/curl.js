// Reads the body out of a curl command, as bash would pass it. Nothing is run, so a variable stays as it is written.

const COMMAND = /^[ \t]*(?:\$ +)?curl(?:\.exe)?\s/m;
// The body may be joined to a short option, and that may follow other short options, as in -sd'{}'.
const BODY_OPTION = /^(?:--(?:data(?:-raw|-binary|-ascii)?|json)$|-[sSiLkvfgN]*d(.*))/s;
const BETWEEN_WORDS = /(?:[ \t]|\\[ \t]*\n)*/y;
const HERE_DOCUMENT = /<<(-?)[ \t]*(['"\\]?)(\w+)['"]?/y;
const REDIRECTION = /(?:\d*>[>&|]?|&>>?)[ \t]*/y;
const REST_OF_LINE = /(?:\\\n|[^\n])*/y;
const VARIABLE = /\\.|(\$(?:\w+|\{[^{}]*\}|\([^()]*\)))/gs;
const C_ESCAPE = /(?:\\x[\da-fA-F]{1,2}|\\[0-7]{1,3})+|\\u[\da-fA-F]{1,4}|\\U[\da-fA-F]{1,8}|\\./gs;
const C_LETTERS = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f", "\\": "\\", "'": "'", '"': '"', "?": "?" };

/** The command has no body that can be read. */
export class UnreadableCommand extends Error {}

const unescaped = (text, escape) => text.replace(escape, (_, char) => (char === "\n" ? "" : char));

function fromCEscape(escape) {
  if (/^\\[uU]./.test(escape)) return String.fromCodePoint(Math.min(parseInt(escape.slice(2), 16), 0x10ffff));
  if (!/^\\(x.|[0-7])/.test(escape)) return C_LETTERS[escape[1]] ?? escape;
  const byteOf = (digits) => (digits[0] === "x" ? parseInt(digits.slice(1), 16) : parseInt(digits, 8));
  return new TextDecoder().decode(Uint8Array.from(escape.split("\\").slice(1), byteOf));
}

/** Each way to write a part of a word: its pattern, what it stands for, and whether variables are expanded in it. */
const PARTS = [
  [/'([^']*)'/y, (text) => text, false],
  [/\$'([^'\\]*(?:\\.[^'\\]*)*)'/sy, (text) => text.replace(C_ESCAPE, fromCEscape), false],
  [/"([^"\\]*(?:\\.[^"\\]*)*)"/sy, (text) => unescaped(text, /\\([$`"\\\n])/g), true],
  [/\\([^\s])/y, (text) => text, false],
  [/((?:[^ \t\n'"\\$<>|;&]|\$(?!')|<(?!<))+)/y, (text) => text, true],
];

const variablesIn = (text) => [...text.matchAll(VARIABLE)].flatMap((found) => found[1] ?? []);

/** The words of the first command, what its standard input is given, and the text after it. */
function split(script) {
  let at = 0;
  const take = (pattern) => {
    pattern.lastIndex = at;
    const found = pattern.exec(script);
    if (found) at = pattern.lastIndex;
    return found;
  };
  const takePart = () => {
    for (const [pattern, textOf, expands] of PARTS) {
      const found = take(pattern);
      if (found) return { text: textOf(found[1]), variables: expands ? variablesIn(found[1]) : [] };
    }
    return null;
  };
  const words = [];
  let here = null;
  while (take(BETWEEN_WORDS) && at < script.length) {
    const isRedirected = take(REDIRECTION);
    if (!isRedirected && "\n|;&".includes(script[at])) break;
    const opened = take(HERE_DOCUMENT);
    here = opened ?? here;
    if (opened || take(/<<<|\\/y)) continue;
    const parts = [];
    for (let part; (part = takePart());) parts.push(part);
    if (isRedirected) continue;
    if (!parts.length) throw new UnreadableCommand("has a quote that is never closed");
    words.push({ text: parts.map(({ text }) => text).join(""), variables: parts.flatMap((part) => part.variables) });
  }
  const laterCommands = take(REST_OF_LINE)[0].replace(/[|;&]/g, "\n");
  const lines = script.slice(at + 1);
  const { input, rest } = here ? hereDocument(lines, here) : { input: null, rest: lines };
  return { words, input, rest: `${laterCommands}\n${rest}` };
}

function hereDocument(lines, [, dropsTabs, isQuoted, name]) {
  const end = lines.search(new RegExp(`^${dropsTabs ? "\\t*" : ""}${name}$`, "m"));
  const text = end < 0 ? lines : lines.slice(0, end);
  const expanded = { text: unescaped(text, /\\([$`\\\n])/g), variables: variablesIn(text) };
  return { input: isQuoted ? { text, variables: [] } : expanded, rest: lines.slice(text.length) };
}

export const isCurl = (text) => !/^\s*[[{]/.test(text) && COMMAND.test(text);

/** Also a command that follows something else, or has lost its start. */
export const mayHoldCommand = (text) => /\bcurl(?:\.exe)?\s|\s(?:-H|--header)\b/.test(text);

/** The `body`, the shell `variables` in it, and the command's other `words`. It throws UnreadableCommand. */
export function readCurl(text) {
  if (/\^"|[\^`]\n/.test(text.split(/[{[]/, 1)[0])) {
    throw new UnreadableCommand("is written for Windows; copy it for bash, or paste its body alone");
  }
  const { words, input, rest } = split(text.slice(text.search(COMMAND)));
  const bodies = [];
  const others = [];
  for (let word; (word = words.shift());) {
    const option = word.text.match(BODY_OPTION);
    if (option) bodies.push(option[1] ? { ...word, text: option[1] } : words.shift());
    else others.push(word.text);
  }
  if (bodies.length > 1 || COMMAND.test(rest)) throw new UnreadableCommand("sends several bodies; give one at a time");
  const body = bodies[0]?.text === "@-" ? input : bodies[0];
  if (!body?.text.trim()) throw new UnreadableCommand("has no body after -d, --data or --json");
  if (body.text[0] === "@")
    throw new UnreadableCommand(`reads its body from ${body.text.slice(1, 100)}; open that file`);
  return { body: body.text, variables: [...new Set(body.variables)], words: others };
}
