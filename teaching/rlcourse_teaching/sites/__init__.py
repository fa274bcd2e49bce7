"""What is particular to each teaching site: its names for files, its table and its importer."""
