"""`urlsFile` and `itemsFile`, as editors and spreadsheets save them."""
