"""Results and evaluations for people: self-contained HTML pages, and tables of predictions."""
