"""Running any dynamics: plans, blocks, devices, hosts, strides, progress, recording, stopping and resuming."""

from jaxsample.runtime.block import ADVANCE, FINISH, Block, BlockProgram, DeviceTally, compiling, tally_ahead
from jaxsample.runtime.checkpoint import Checkpoint, RunStore, digest, own_file
from jaxsample.runtime.coupling import Coupling
from jaxsample.runtime.devices import Workers, compiled, compiler_options, describe_devices
from jaxsample.runtime.engine import Engine
from jaxsample.runtime.groups import Group, Piece
from jaxsample.runtime.hosts import failing_together
from jaxsample.runtime.inputs import DEFAULT_CHAINS, MAX_CHAINS, MAX_TIME, Models
from jaxsample.runtime.observables import Observables
from jaxsample.runtime.progress import Progress, Report, progress_from
from jaxsample.runtime.recording import Recorder
from jaxsample.runtime.runner import run, run_forward
from jaxsample.runtime.state import UNSTARTED, RunState
from jaxsample.runtime.watch import GivingUp, Watch
