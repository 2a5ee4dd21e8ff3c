"""The table reader: `delimited` or `spreadsheet` -> `grid` -> `layout` -> `dataset`."""
