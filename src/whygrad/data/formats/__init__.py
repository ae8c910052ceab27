"""A reader for each format of corpus. Each gives a Grid, from which two columns are then chosen."""
