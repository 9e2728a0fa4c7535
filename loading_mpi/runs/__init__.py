"""The two commands that can be stopped and resumed, from their options to a finished file."""
