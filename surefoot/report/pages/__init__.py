"""Self-contained HTML pages, built from blocks. Every report of the project uses them."""
