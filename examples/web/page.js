import { Tokenizer } from "./tokenizer.js";

const COLOURS = 6;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const element = (id) => document.getElementById(id);

let tokenizer;
let queue = Promise.resolve();

/** Runs tasks one after another, so that a slow one never overwrites a newer result. */
function enqueue(task) {
  queue = queue.then(task).catch((error) => {
    show([], [], "");
    element("problem").textContent = error.message;
    element("problem").hidden = false;
  });
}

async function open(name, source) {
  tokenizer?.close();
  tokenizer = undefined;
  element("model").textContent = "";
  const file = new Uint8Array(await source.arrayBuffer());
  tokenizer = await Tokenizer.open(file).catch((error) => {
    throw new Error(`Can't use ${name}. ${error.message}`);
  });
  element("model").textContent = `${name} · ${(file.length / 1e6).toFixed(1)} MB`;
  await update();
}

async function update() {
  if (!tokenizer) return;
  const bytes = encoder.encode(element("text").value);
  const tokens = await tokenizer.tokenize(bytes);
  const slice = (start, end) => decoder.decode(bytes.subarray(start, end));
  const pieces = [];
  const ids = [];
  let position = 0;
  let count = 0;
  for (const { id, start, end } of tokens) {
    // Tokens that spell one character between them share a piece. [CLS] and its like have none.
    if (end > Math.max(start, position)) {
      const from = Math.max(start, position);
      pieces.push(slice(position, from), chip(slice(from, end), `colour-${count++ % COLOURS}`));
      position = end;
    }
    const piece = end > start ? pieces.at(-1) : undefined;
    if (piece) piece.title = `${piece.title} ${id}`.trim();
    ids.push(chip(id, piece?.className ?? "added"), " ");
  }
  pieces.push(slice(position));
  const counted = `${tokens.length} token${tokens.length === 1 ? "" : "s"}`;
  show(pieces, ids, `${counted} · ${bytes.length} of ${tokenizer.maxBytes} bytes`);
}

function chip(text, className) {
  return Object.assign(document.createElement("span"), { textContent: text, className });
}

function show(pieces, ids, count) {
  element("tokens").replaceChildren(...pieces);
  element("ids").replaceChildren(...ids);
  element("count").textContent = count;
  element("problem").hidden = true;
}

element("text").addEventListener("input", () => enqueue(update));
element("file").addEventListener("change", ({ target: { files: [file] } }) => {
  if (file) enqueue(() => open(file.name, file));
});
enqueue(async () => {
  const response = await fetch("tokenizer.tflite");
  if (!response.ok) {
    throw new Error(
      "There is no tokenizer.tflite beside this page. Open a file, or write one: " +
        "kerastok export openai-community/gpt2 examples/web/tokenizer.tflite --max-bytes 2048",
    );
  }
  await open("tokenizer.tflite", response);
});
