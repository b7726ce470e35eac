"""Great Expectations suites, and the one gate that runs them."""

from blocks import process

process.prepare()
