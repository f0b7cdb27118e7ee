"""From bytes to tables: files, readers, cells, headings and time stamps."""
