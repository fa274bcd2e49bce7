"""One module for each teaching site, which knows its file names, its table and its importer.

`canvas` and `moodle` have the same functions, so `roster` and `upload` can use either.
"""
