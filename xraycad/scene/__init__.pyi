from . import geometry as geometry
from . import radiographs as radiographs
from . import segments as segments
from . import volumes as volumes
