"""One answer for one patient: vital signs, symptoms and results, by a table of rules."""
