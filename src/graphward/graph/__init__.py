"""Named data sets, users' files, splits and the demo graph."""
