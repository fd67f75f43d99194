"""What a rebuild computes: trends, embeddings, stored rows and learnt weights."""
