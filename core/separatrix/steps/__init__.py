"""What is learned from the rows before the head is, in the order in which it runs."""

from separatrix.protocols import StepSpec
from separatrix.steps.impute import Imputation
from separatrix.steps.kernel import Nystrom
from separatrix.steps.outliers import Outliers
from separatrix.steps.pca import PrincipalComponents
from separatrix.steps.smote import Smote
from separatrix.steps.stepwise import Stepwise
from separatrix.steps.transform import Transformation

STEPS: dict[str, type[StepSpec]] = {
    "transform": Transformation,
    "impute": Imputation,
    "winsorize": Outliers,
    "select": Stepwise,
    "pca": PrincipalComponents,
    "smote": Smote,
    "kernel": Nystrom,
}
