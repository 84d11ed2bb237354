from . import assess as assess
from . import io as io
from . import pipeline as pipeline
from . import report as report
from . import transfer as transfer
from .data import Cohort as Cohort
from .data.anndata_adapter import write_obs as write_obs
from .exceptions import Diagnostic as Diagnostic
from .exceptions import InputError as InputError
from .exceptions import OmitypeWarning as OmitypeWarning
from .io import read as read
from .methods import load as load
from .methods.consensus import Consensus as Consensus
from .methods.nemo import NEMO as NEMO
from .methods.perturbation import PINS as PINS
from .methods.perturbation import SMRT as SMRT
from .pipeline import simulate as simulate

__version__: str
