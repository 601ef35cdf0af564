"""Tables as people save them: their sheets, rows, numbers and places."""
