"""What is learned from the rows before the head is, and replayed when rows are scored."""
