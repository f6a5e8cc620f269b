"""The package's version."""

VERSION = "0.7.0"
