import { withRetries, request } from "./api.js";

// The server has a lower limit, and says what it is. This one only saves sending a huge file.
const LARGEST_SENT = 20_000_000;

function unreadable() {
  throw new Error("it is a folder, or the browser may not read it");
}

/** The server reads it, so that the page takes the same files as the command line does. */
export async function textOf(file, signal) {
  try {
    if (file.size > LARGEST_SENT) throw new Error('it is too large; count it with "tokenserve count"');
    // A file that cannot be read, such as a folder, would otherwise look like a server that does not answer.
    const content = new Blob([await file.arrayBuffer().catch(unreadable)]);
    return (await withRetries(() => request("playground/file", content, signal), signal)).text;
  } catch (error) {
    throw new Error(`${file.name} cannot be opened: ${error.message}`);
  }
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
    take([...event.dataTransfer.files], event.target);
  });
}

export function onFilesPicked(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  });
}
