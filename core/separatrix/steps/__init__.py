"""What is learned from the rows before the head is, in the order in which it runs."""

from separatrix.protocols import StepSpec
from separatrix.steps.impute import Imputation
from separatrix.steps.kernel import Nystrom
from separatrix.steps.outliers import Outliers
from separatrix.steps.pca import PrincipalComponents
from separatrix.steps.pls import PartialLeastSquares
from separatrix.steps.robust import Robust
from separatrix.steps.smote import Smote
from separatrix.steps.sparse import SparseSignature
from separatrix.steps.spectra import Spectra
from separatrix.steps.stepwise import Stepwise
from separatrix.steps.transform import Transformation

STEPS: dict[str, type[StepSpec]] = {
    "spectra": Spectra,
    "transform": Transformation,
    "impute": Imputation,
    "winsorize": Outliers,
    "select": Stepwise,
    "sparse": SparseSignature,
    "pca": PrincipalComponents,
    "pls": PartialLeastSquares,
    "robust": Robust,
    "smote": Smote,
    "kernel": Nystrom,
}
