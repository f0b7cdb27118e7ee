"""What `slopeplug init` and `slopeplug check` find out about a site's files."""
