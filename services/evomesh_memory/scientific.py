"""What memory uses of scikit-learn and SciPy. Import it inside the function that needs it.

They take a second and 80 MB, which a pool with nothing to fit is spared. Through this one module,
threads that first need them at the same moment take turns.
"""

from scipy.linalg.lapack import sposv
from scipy.optimize import minimize
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, Ridge

__all__ = [
    "DictVectorizer",
    "HashingVectorizer",
    "IsotonicRegression",
    "LogisticRegression",
    "Ridge",
    "binomtest",
    "logit",
    "minimize",
    "sposv",
]
