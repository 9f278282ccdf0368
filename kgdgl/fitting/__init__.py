"""The course of a fit, and the front that holds its result."""
