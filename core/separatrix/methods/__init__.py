"""The ways to get likelihoods, under the names that `method` takes."""

from separatrix.methods.gaussian.method import Gaussian
from separatrix.methods.pool.method import Pool
from separatrix.protocols import Method

METHODS: dict[str, type[Method]] = {
    "auto": Gaussian,
    "pool": Pool,
    "lda": Gaussian,
    "qda": Gaussian,
    "rda": Gaussian,
    "kernel": Gaussian,
    "pls": Gaussian,
}
