const KEY_ITEM = "tokenserve key";
const TIMEOUT_MILLISECONDS = 30_000;
const LONGEST_ARGUMENT = 2000;

export class ApiError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

let key = "";
try {
  key = sessionStorage.getItem(KEY_ITEM) ?? "";
} catch {
  // A browser that blocks storage asks for the key after each reload.
}

export function useKey(given) {
  key = given.trim();
  try {
    sessionStorage.setItem(KEY_ITEM, key);
  } catch {
    // As above.
  }
}

export const hasKey = () => key !== "";

const asUtf8Bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** Paths are relative, so that the page works behind a proxy's prefix. */
export async function request(path, body) {
  let reply;
  try {
    reply = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${asUtf8Bytes(key)}` }) },
      signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
    });
  } catch {
    throw new ApiError({ code: "unreachable", message: "the server does not answer" });
  }
  const value = await reply.json().catch(() => null);
  if (reply.ok && value) return value;
  throw new ApiError(value?.error?.message ? value.error : { message: `the reply was ${reply.status}` });
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The key is named, not included, since commands get pasted into tickets. */
export function asCurl(path, body) {
  const json = JSON.stringify(body);
  const authorization = key ? ' -H "Authorization: Bearer $TOKENSERVE_API_KEY"' : "";
  const data = json.length > LONGEST_ARGUMENT ? `--data-binary @- <<'JSON'\n${json}\nJSON` : `-d ${quoted(json)}`;
  return `curl ${quoted(new URL(path, location.href).href)}${authorization} ${data}`;
}
