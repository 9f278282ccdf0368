"""Files and frames in, named columns out. Nothing here knows of graphs."""
