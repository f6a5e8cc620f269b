"""The package's version."""

VERSION = "0.5.0"
