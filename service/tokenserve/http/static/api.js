import { recall, remember } from "./storage.js";

const KEY_ITEM = "tokenserve key";
const TIMEOUT_MILLISECONDS = 30_000;
const LONGEST_ARGUMENT = 2000;
// We answer 503 when we are busy or stopping, and a proxy answers all three when we are gone.
const PASSING_STATUSES = [502, 503, 504];

export class ApiError extends Error {
  /** An error that `mayPass` has nothing to do with the request, so the page tries again. */
  constructor({ code, message }, mayPass = false) {
    super(message);
    Object.assign(this, { code, mayPass });
  }
}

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
  const value = parsed(text);
  if (reply.ok && value) return value;
  const problem = value?.error?.message ? value.error : { message: `the reply was ${reply.status}` };
  throw new ApiError(problem, PASSING_STATUSES.includes(reply.status));
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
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
