"""Stage 1, from bytes to cells. Each reader takes a `Partition` and yields `Table`s."""
