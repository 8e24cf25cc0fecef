"""`guided`: a pretrained recognizer, font glyphs warped to the image, and a small SR network."""
