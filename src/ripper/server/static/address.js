// The page's own addresses, such as #/services/shop/history?status=failed.

export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** `address` with the entries of `query` that have a value. */
export function withQuery(address, query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${address}?${text}` : address;
}

/** The present address: its `parts` and its `query`. */
export function here() {
  const [route, search] = location.hash.slice(2).split(/\?(.*)/);
  return { parts: route.split("/").map(decoded), query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a "%" that was typed by hand
  }
}

/** Call before a request. The function returned says whether the user is still at the same address. */
export function staying() {
  const { hash } = location;
  return () => location.hash === hash;
}

/** Draw the view of the present address anew, from what the server has now. */
export const showAgain = () => dispatchEvent(new Event("ripper-changed"));
