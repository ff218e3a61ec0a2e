"""Making, saving and reading the records of `srmgap predict`, and what is saved beside them."""
