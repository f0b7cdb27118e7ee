"""The report, tables and figure files of a comparison."""
