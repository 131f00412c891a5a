// JSON that changes no number. JavaScript would round 9007199254740993, and write 1.10 as 1.1 and 1e400 as
// null. It would also move keys such as "2" and "1" to the front of their object, in order.
// Use `parse` and `stringify` for all data, and `isRecord` and `isNumber` in place of `typeof`.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;
const DIGITS_KEY = /"\d+"\s*:/;

/** A number that JavaScript would write differently. It computes as a number, and is written as it was read. */
class ExactNumber extends Number {
  constructor(source) {
    super(source);
    this.source = source;
  }

  toString() {
    return this.source;
  }

  toJSON() {
    return JSON.rawJSON(this.source);
  }

  [Symbol.toPrimitive](hint) {
    return hint === "string" ? this.source : this.valueOf();
  }
}

/** This browser has no way to keep a number as it is. */
class InexactError extends Error {}

export const isNumber = (value) => typeof value === "number" || value instanceof ExactNumber;
export const isRecord = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !isNumber(value);

export const stringify = (value, indent) => JSON.stringify(value, null, indent);
export const pretty = (value) => stringify(value, 2);

export function parse(text) {
  const value = parseNumbers(text);
  return DIGITS_KEY.test(text) ? inOrder(value, JSON.parse(text.replace(STRING, markIfKey))) : value;
}

/** `parse` for text that the user has typed. Its Error is worded as the fault of a field. */
export function parseTyped(text) {
  try {
    return parse(text);
  } catch (error) {
    throw error instanceof InexactError ? error : new Error(`this is not JSON: ${error.message}`);
  }
}

const markIfKey = (string, colon) => (colon ? `"_${string.slice(1)}` : string);

/** `value`, whose objects list their keys as those of `marked` do. There each key has a mark before it. */
function inOrder(value, marked) {
  if (Array.isArray(value)) return value.map((each, index) => inOrder(each, marked[index]));
  if (!isRecord(value)) return value;
  const keys = Object.keys(marked).map((key) => key.slice(1));
  const record = Object.fromEntries(keys.map((key) => [key, inOrder(value[key], marked[`_${key}`])]));
  const ownKeys = () =>
    [...new Set([...keys, ...Reflect.ownKeys(record)])].filter((key) => Object.hasOwn(record, key));
  return Object.keys(record).every((key, index) => key === keys[index])
    ? record
    : new Proxy(record, { ownKeys });
}

function parseNumbers(text) {
  if (!JSON.rawJSON) return parseOrRefuse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? new ExactNumber(source) : value,
  );
}

/** For an older browser: a number may be spelt differently, but one whose value would change is refused. */
function parseOrRefuse(text) {
  const value = JSON.parse(text);
  const [lost] = roundedIn(String(text));
  if (lost)
    throw new InexactError(`This browser would change the number ${lost}. Use a newer one, or the API.`);
  return value;
}

/** The numbers in JSON `text` that a 64-bit float cannot hold, as they are written. */
export function roundedIn(text) {
  const numbers = (text.match(STRING_OR_NUMBER) ?? []).filter((token) => token[0] !== '"');
  return numbers.filter((token) => digitsOf(token) !== digitsOf(String(Number(token))));
}

const digitsOf = (number) => number.replace(/e.*|[-.]/gi, "").replace(/^0+|0+$/g, "");
