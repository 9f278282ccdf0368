"""Files and frames in; ids, vocabularies and splits out. Nothing here imports torch until asked for DGL."""
