// Imports a file of one step graph or a list of them. The server saves all of them, or none.

import { showAgain } from "./address.js";
import { call } from "./api.js";
import { fill, problem, toast } from "./dom.js";
import { counted, plural } from "./format.js";
import { isRecord, parse } from "./json.js";

/** Import `file`, asking before any service is replaced. If nothing is imported, `report` says why. */
export async function importFile(file, report) {
  fill(report);
  try {
    const services = servicesIn(parse(await textOf(file)), file.name);
    const saved = await save(services, []);
    if (!saved) return toast("Nothing was imported.");
    toast(`Imported ${counted(services.length, "step graph")}.`);
    showAgain();
  } catch (error) {
    const outcome = error.status < 500 || error instanceof SyntaxError ? "Nothing was imported from " : "";
    fill(report, problem(`${outcome}${file.name}:\n${error.message}`));
  }
}

/** Windows PowerShell saves what is redirected to a file as UTF-16. */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new SyntaxError("It is not UTF-8 text. Save it as UTF-8.");
  }
}

/** A step graph that is alone and has no name is named after its file. */
function servicesIn(content, fileName) {
  const services = [content].flat();
  if (services.length !== 1 || !isRecord(services[0])) return services;
  const [only] = services;
  const bare = !only.steps && isRecord(only.service) ? only.service : only;
  return [{ name: fileName.replace(/(\.steps)?\.json$/i, ""), ...bare }];
}

/** Returns false if the user will not have services replaced. Only the server knows which exist. */
async function save(services, replace) {
  try {
    await call("POST", "imports", { services, replace });
    return true;
  } catch (error) {
    const existing = error.reply?.existing;
    if (!existing) throw error;
    const names = existing.map((name) => `"${name}"`).join(", ");
    const question = `Replace the ${plural(existing.length, "service")} ${names}? If not, nothing is imported.`;
    return confirm(question) && save(services, [...replace, ...existing]);
  }
}
