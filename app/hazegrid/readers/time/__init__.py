"""When a table's rows were measured: its time columns, dates, zones and spans."""
