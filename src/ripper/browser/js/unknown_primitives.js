// Lists the `$name(...)` calls in a script that name neither a primitive nor anything that the script declares.
([script, primitives]) => {
  const AsyncFunction = (async () => {}).constructor;
  // Inserting an illegal character is a syntax error only outside strings, comments and regexes.
  const inCode = ({ index }) => {
    try {
      return !new AsyncFunction(`${script.slice(0, index)}\u00a7${script.slice(index)}`);
    } catch {
      return true;
    }
  };
  const isCall = ({ index, 0: name }) =>
    /^\s*\((?![^()]*\)\s*\{)/.test(script.slice(index + name.length)) &&
    !/(?:\.|\bfunction\s*\*?)\s*$/.test(script.slice(0, index));
  const uses = [...script.matchAll(/(?<![\w$])\$[\w$]+/g)].filter(([name]) => !primitives.includes(name));
  const inUse = uses.filter(inCode);
  const declared = new Set(inUse.filter((use) => !isCall(use)).map(([name]) => name));
  return [...new Set(inUse.map(([name]) => name))].filter((name) => !declared.has(name));
}
