"""The tools that prepare a trained graph for serving. Each can be imported, or run with `-m`."""
