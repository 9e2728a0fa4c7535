"""The units that a rank owns, the records that reach them, and how they adapt."""
