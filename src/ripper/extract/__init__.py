"""Reads values out of pages. It knows nothing of graphs: nodes, `drift` and `heal` call it.

The path of an `html:extract` config:

- `compiler` checks the config, and builds the types in `spec`.
- `reader` runs a spec on a page. For each field, `selection` finds the matches and `conversion` turns them
  into values.
- `templates` fills a field from earlier ones, and `where` tests each record.
- `guards` passes over matches that are not what a field means, by what `landmarks` says of each element.
- `links` reads elements as links, and `plugin_converters` calls the converters that plugins register.
- `document` wraps the page, and parses each view of it on first use.

Selector languages: `ripper.css`, `xpath` (on the tree in `lxml_mirror`), `jsonquery` and `jsonld` (with
`jsonld_blocks`).

`schema` joins JSON-LD with `microdata` and `opengraph`, by the rules in `vocabulary` and `subject`.

`scripts` searches the data in scripts, which `literals` parses.

Conversions: `text` (with `digits`), `numbers` (with `currencies`, `multipliers` and `stated`), `dates` (with
`months` and `calendars`), `times`, `booleans`, `tables` and `markdown`. Numbers and dates share `locales`.

For `html:follow`, `next_page` finds the next link or cursor, and `page_counter` counts a parameter. `pager`
and `list_hints` read what a page itself says of its list.

For `html:submit`, there is `forms`, with `form_owners`. `blank_text` tells a page with nothing to read.
"""
