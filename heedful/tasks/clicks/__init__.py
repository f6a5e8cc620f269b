"""Which articles a reader will click, from their earlier clicks, titles and a knowledge graph."""
