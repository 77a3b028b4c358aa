"""pandas_reading.py pandas IN OUT: reads a dense table, and writes nothing."""

import sys

import pandas

if __name__ == "__main__":
    pandas.read_csv(sys.argv[2], index_col=0)
