"""Maps and stacks in the formats that users download, and the processes that convert them."""
