import { parsedOrNothing } from "./json_positions.js";
import { showWait } from "./messages.js";
import { recall, remember } from "./storage.js";

const KEY_ITEM = "tokenserve key";
const TIMEOUT_MILLISECONDS = 30_000;
export const RETRY_MILLISECONDS = 1500;
const LONGEST_ARGUMENT = 2000;
// We answer 503 when we are busy or stopping, and a proxy answers all three when we are gone.
const TRANSIENT_STATUSES = [502, 503, 504];
const TOO_LARGE = 413;
// For these errors the server's remedy is a chore for its operator or a call for a program. A visitor gets this one.
const REMEDIES = { unknown_model: "choose one from the list", no_chat_template: "choose another model" };
const NOT_LOADED = "this model is not loaded on this server; choose one from the list";

export class ApiError extends Error {
  /** An error that `isTransient` has nothing to do with the request, so the page tries again. */
  constructor({ code, message, param }, isTransient = false) {
    super(forVisitors(code, message));
    Object.assign(this, { code, param, isTransient });
  }
}

function forVisitors(code, message) {
  if (code === "model_unavailable") return NOT_LOADED;
  return Object.hasOwn(REMEDIES, code) ? `${message.replace(/; [^;]*$/, "")}; ${REMEDIES[code]}` : message;
}

/** A note on an estimate, without its advice to the server's operator. */
export const noteForVisitors = (note) => note?.replace(/; for a better count, .*/, "");

let key = recall("sessionStorage", KEY_ITEM) ?? "";

export function useKey(given) {
  key = given.trim();
  remember("sessionStorage", KEY_ITEM, key);
}

export const hasKey = () => key !== "";

const asUtf8Bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
const asSent = (body) => (typeof body === "string" || body instanceof Blob ? body : JSON.stringify(body));

/** Paths are relative, so that the page works behind a proxy's prefix. A body that is text or a file goes as it is. */
export async function request(path, body, signal) {
  let reply, text;
  try {
    reply = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      body: asSent(body),
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${asUtf8Bytes(key)}` }) },
      signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MILLISECONDS), ...(signal ? [signal] : [])]),
    });
    text = await reply.text();
  } catch {
    throw new ApiError({ code: "unreachable", message: "the server does not answer" }, true);
  }
  const value = parsedOrNothing(text);
  if (reply.ok && value) return value;
  if (value?.error?.message) throw new ApiError(value.error, TRANSIENT_STATUSES.includes(reply.status));
  // This is not from us. Some proxies answer 404, or with a page of their own, while they have no server to ask.
  throw new ApiError({ message: `the reply was ${reply.status}` }, reply.status !== TOO_LARGE);
}

/** Repeats a task that asks the server for as long as the server is away, or until `signal` aborts. */
export async function withRetries(task, signal) {
  try {
    while (true) {
      try {
        return await task();
      } catch (error) {
        if (!error.isTransient || signal.aborted) throw error;
        showWait(task, `No results, because ${error.message}. Trying again…`);
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      signal.throwIfAborted();
    }
  } finally {
    showWait(task, "");
  }
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The key is named, not included, since commands get pasted into tickets. */
export function asCurl(path, body) {
  const json = asSent(body);
  const authorization = key ? ' -H "Authorization: Bearer ${API_KEY:?set it to your key for tokenserve}"' : "";
  const data = json.length > LONGEST_ARGUMENT ? `--data-binary @- <<'JSON'\n${json}\nJSON` : `-d ${quoted(json)}`;
  return `curl ${quoted(new URL(path, location.href).href)}${authorization} ${data}`;
}
