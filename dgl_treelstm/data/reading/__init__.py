"""From a user's files or Python values to examples.

One row of a CSV file goes this way:

1. `sources.open_source` gives a `Source`. Each time that is read, it starts a `context.Reading`.
2. `files.file_items` opens a `DataFile`, and `recognition.format_of` finds from its first lines
   that it is a table.
3. `formats.delimited.Table` finds the header (`headers`) and the columns in use (`columns`), and
   splits each line into a dict of cells (`tables`).
4. `rows.examples_of` makes an `Example` of that dict, with `inputs` for its text or tree, and
   `labels` for its label.
5. `prose` and `bare_leaves` check that the first examples make sense, and `sources` reports what
   was skipped or left out.
"""
