"""Weighted alternating least squares (Hu, Koren and Volinsky, 2008), fitted by ``implicit``."""

from dataclasses import dataclass

import numpy as np

from django_recs.engine.data import Arrays, Floats, Positions
from django_recs.engine.data.arrays import matmul
from django_recs.engine.embeddings import Factors, UserItems


@dataclass(frozen=True, kw_only=True, slots=True)
class WeightedALS:
    """An observed pair counts ``1 + confidence × weight`` times as much as an unobserved one."""

    confidence: float = 10.0
    # A share of the data's strength: see ``_penalty``.
    regularization: float = 0.15
    iterations: int = 12

    def fit(self, user_items: UserItems, *, dimensions: int = 64, seed: int = 0) -> Factors:
        from implicit.cpu.als import AlternatingLeastSquares
        from scipy.sparse import csr_matrix
        from threadpoolctl import threadpool_limits

        confidences = csr_matrix(user_items, dtype=np.float32, copy=True)
        confidences.eliminate_zeros()
        confidences.data = self._confidences(confidences.data)
        items = np.zeros((confidences.shape[1], dimensions), np.float32)
        penalty = self._penalty(confidences)
        if confidences.nnz:
            # implicit runs threads of its own, which BLAS's would fight.
            with threadpool_limits(1, "blas"):
                model = AlternatingLeastSquares(
                    factors=dimensions,
                    regularization=penalty,
                    iterations=self.iterations,
                    random_state=seed,
                )
                model.fit(confidences, show_progress=False)
            items = model.item_factors
        return {"items": items, "gram": items.T @ items + penalty * np.eye(dimensions)}

    def embed(self, factors: Arrays, items: Positions, weights: Floats) -> Floats:
        observed = weights > 0
        vectors = factors["items"][items[observed]]
        confidences = self._confidences(weights[observed])
        gram = factors["gram"] + matmul(vectors.T * (confidences - 1), vectors)
        return np.linalg.solve(gram, matmul(confidences, vectors)).astype(np.float32)

    def _confidences(self, weights: Floats) -> Floats:
        return (1 + self.confidence * weights).astype(np.float32)

    def _penalty(self, confidences: UserItems) -> float:
        """In step with the matrix's leading singular value, so that it suits any size of shop."""
        if not confidences.nnz:
            return 1.0
        customers = np.count_nonzero(np.diff(confidences.indptr))
        items = np.count_nonzero(np.bincount(confidences.indices))
        return float(self.regularization * confidences.data.sum() / np.sqrt(customers * items))
