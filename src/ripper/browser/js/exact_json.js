// JSON.parse, except that a whole number which a Number would change, such as a long id, becomes a BigInt.
// Used by worker.js and condition.js.
(text) => {
  const exact = (_, value, context) => {
    const written = typeof value === "number" ? context?.source : null;
    return /^-?\d{16,}$/.test(written) && String(value) !== written ? BigInt(written) : value;
  };
  return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}
