"""`ripper repair`: finds new selectors for the fields that a change to the site broke.

It compares the pages that the last healthy run stored with those of the latest run. From the top down:

- `plan` pairs up the two runs' pages for each placement, and gathers the patches.
- `follow` repairs an `html:follow` config, and `extraction` an `html:extract` config.
- `rows` finds a list's rows again, and works out which old row each new one is.
- `verdicts` decides which fields of a record get a new selector. Its finders all work on a
  `field_history`. `by_embedded` looks for the old values in embedded data, `by_value` in HTML and `by_path`
  in JSON. `by_likeness` allows for small edits, and `by_structure` falls back on labels, names and looks
  (`cues`) when the values have changed too.
- `report` prints a plan, and `documents` writes it into the project.

A wrong value is worse than a missing one, so wherever the evidence is weak or two candidates fit equally, the
field is left alone and reported.
"""
