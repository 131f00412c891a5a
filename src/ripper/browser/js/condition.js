// Evaluates a step's condition in the scraped page. It is an expression, or a function body that returns.
async ([condition, globalsJson], parseExactly) => {
  const AsyncFunction = (async () => {}).constructor;
  const globals = parseExactly(globalsJson);
  let test;
  try {
    test = new AsyncFunction(...Object.keys(globals), `return (${condition}\n)`);
  } catch {
    test = new AsyncFunction(...Object.keys(globals), condition);
  }
  const value = await test(...Object.values(globals));
  return Boolean(typeof value === "function" ? await value() : value);
}
