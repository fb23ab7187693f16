package limit

// StatementBytes is how much of an SQL statement is read to make its label.
const StatementBytes = 4 << 10
