"""Files and DataFrames as columns of text. What the columns mean is told by the caller."""
