"""Reading and writing PDFs. PDFium interprets and renders pages, and pikepdf edits their objects."""
