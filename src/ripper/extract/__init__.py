"""Reading values out of pages: selectors as data, conversions and Markdown. It knows no graphs."""
