from .comparison import Comparison as Comparison
from .comparison import compare_methods as compare_methods
from .options import CompareOptions as CompareOptions
from .options import TrainOptions as TrainOptions
from .training import Training as Training
from .training import train_model as train_model
from .validation import Validation as Validation
from .validation import validate_model as validate_model
