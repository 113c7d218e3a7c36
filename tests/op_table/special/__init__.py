"""NaN, infinities, signed zeros, denormals and empty arrays, put through every numeric row of the op table.

The inputs follow from the rows, so a new row needs only to be recorded, which tests/op_table/record.py does.
"""
