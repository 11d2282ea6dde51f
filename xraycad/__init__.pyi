from . import periapical as periapical
from . import pneumo as pneumo
from .errors import CancelledError as CancelledError
from .errors import ErrorKind as ErrorKind
from .errors import InputError as InputError
from .errors import OutputError as OutputError
from .errors import SolverError as SolverError
from .errors import XRayCADError as XRayCADError
from .imaging.grid import Grid as Grid
from .imaging.radiograph import Radiograph as Radiograph
from .imaging.radiograph_files import read_radiograph as read_radiograph
from .imaging.volume import Mask as Mask
from .imaging.volume import Volume as Volume
from .imaging.volume_files import read_mask as read_mask
from .imaging.volume_files import read_volume as read_volume
from .status import Method as Method
from .status import Status as Status
from .study.batch.results import BatchSummary as BatchSummary
from .study.batch.runner import Workers as Workers
from .study.batch.sheet_study import StudyResult as StudyResult
from .study.io.sheets import Sheet as Sheet
from .study.training.external import ValidationOptions as ValidationOptions
from .study.training.results import TrainingResult as TrainingResult

__version__: str
DISCLAIMER: str
