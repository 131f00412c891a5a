"""Reads `urlsFile` and `itemsFile` in the forms in which editors and spreadsheets save them.

input_list  recognises a file's format, and streams its entries without repeats
table       finds the separator and the header of a CSV file
"""
