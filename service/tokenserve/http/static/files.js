const LARGEST_FILE = 1_000_000;

/** A file's text with its line ends as they are. Like the command line, it never guesses at an old encoding. */
export async function textOf(file) {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} is over 1 MB; count it with "tokenserve count"`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // The error below covers both causes.
  }
  throw new Error(`${file.name} is not UTF-8 or UTF-16 text; save it as UTF-8`);
}

export function onFileDropped(take) {
  const carriesFile = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!carriesFile(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!carriesFile(event)) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  });
}
