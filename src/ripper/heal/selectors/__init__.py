"""What `learn` and `repair` share: the way from a known value to a selector that reads it.

- `value_search` finds the elements that hold a value, and how to read it from each.
- `simple` lists one element's simple selectors (class, id, attribute, tag), and recognises generated names.
- `candidates` combines those with ancestors, labels and positions into whole selectors.
- `fields` turns the selectors into field configs, and keeps those that really read the element.
- `lists` generates selectors for the items of a list within a record.
- `embedded` lists the fields that a page's embedded data offers.
- `names` has the words by which a page may call a field, and `likeness` compares texts that differ a little.
- `rows` has a few tests for the rows of a list.
- `next_link` recognises the link to the next page, and finds a selector for it.

Every selector has a cost, which estimates how likely a redesign is to break it. Callers try the cheapest
first, and take one that also works on other rows and pages.
"""
