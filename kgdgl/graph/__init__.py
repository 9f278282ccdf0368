"""The typed CSR index that kernels run on, and its making from DGL graphs."""
