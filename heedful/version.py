"""The package's version."""

VERSION = "0.8.0"
