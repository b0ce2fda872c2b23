// Runs a file written by `kerastok export SOURCE tokenizer.tflite --max-bytes N`.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";

const SIGNATURE = "tokenize_with_offsets";
const PADDING = 0xff;
const runtime = loadLiteRt("node_modules/@litertjs/core/wasm/");

export class Tokenizer {
  /** @param {Uint8Array} file */
  static async open(file) {
    await runtime;
    const model = await loadAndCompile(file, { accelerator: "wasm" });
    const outputs = model.signatures[SIGNATURE]?.getOutputDetails() ?? [];
    if (!outputs.length || !outputs.every(({ shape }) => shape[0] > 0)) {
      model.delete();
      throw new Error(`It needs the signature ${SIGNATURE}, exported with --max-bytes.`);
    }
    return new Tokenizer(model);
  }

  constructor(model) {
    this.model = model;
    this.maxBytes = model.signatures[SIGNATURE].getInputDetails()[0].shape[0];
  }

  /** Each token's id, and where it starts and ends in `bytes`, which are UTF-8. */
  async tokenize(bytes) {
    if (bytes.length > this.maxBytes) {
      throw new Error(
        `The text has ${bytes.length} bytes, and this file takes ${this.maxBytes}. ` +
          "Shorten it, or export with a larger --max-bytes.",
      );
    }
    const padded = new Uint8Array(this.maxBytes).fill(PADDING);
    padded.set(bytes);
    const text = new Tensor(padded, [this.maxBytes]);
    let outputs = {};
    try {
      outputs = await this.model.run(SIGNATURE, { text });
      const names = ["token_ids", "starts", "ends", "padding_mask"];
      const [ids, starts, ends, mask] = names.map((name) => outputs[name].toTypedArray());
      const tokens = Array.from(ids, (id, i) => ({ id, start: starts[i], end: ends[i] }));
      return tokens.filter((_, i) => mask[i]);
    } finally {
      for (const tensor of [text, ...Object.values(outputs)]) tensor.delete();
    }
  }

  close() {
    this.model.delete();
  }
}
