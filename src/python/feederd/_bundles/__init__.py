"""How the bytes of a bundle become the columns of batches, on the host or on a GPU."""
