"""Tables of samples, from memory or from files, as blocks of rows that any rank can read."""
