"""What stored error curves say: a Dataset goes in, and a Dataset, figure or page comes out."""
