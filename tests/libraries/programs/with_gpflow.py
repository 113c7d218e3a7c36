"""Exact regression with L-BFGS, and a sparse variational classifier with Adam."""

import gpflow
import toy

rows = toy.ROWS.astype("float64")
exact = gpflow.models.GPR(rows[:, :2], rows[:, 2:3], gpflow.kernels.Matern52(2))
gpflow.train.ScipyOptimizer().minimize(exact, maxiter=50)
sparse = gpflow.models.SVGP(
    rows, toy.ONE_HOT[:, :1].astype("float64"), gpflow.kernels.RBF(4), gpflow.likelihoods.Bernoulli(), rows[:5].copy()
)
gpflow.train.AdamOptimizer(0.01).minimize(sparse, maxiter=5)
toy.report(exact.compute_log_likelihood(), *exact.predict_y(rows[:2, :2]), sparse.compute_log_likelihood())
