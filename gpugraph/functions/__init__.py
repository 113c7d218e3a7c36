"""Python functions as parts of a graph: traced into its library, or called while it runs."""
