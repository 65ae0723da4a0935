// Turns SPIR-V into WGSL, one line of JSON for each module. The argument is naga-wasm's entry file.
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const naga = await import(pathToFileURL(process.argv[2]));

function translate(spirv) {
  let module, info;
  try {
    module = naga.parseSpirv(new Uint8Array(Buffer.from(spirv, "hex")));
    info = naga.validate(module);
    return { result: naga.writeWgsl(module, info) };
  } catch (error) {
    // Anything else is a panic, which leaves naga's memory in doubt: die, and be started afresh.
    if (!(error instanceof naga.NagaError)) throw error;
    return { error: error.formatted || error.message };
  } finally {
    info?.free();
    module?.free();
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(translate(JSON.parse(line))));
}
