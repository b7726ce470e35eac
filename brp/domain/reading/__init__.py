"""From bytes to tables of text, and from text to exact numbers and zoned times."""
