"""Short runs on random bits of their own, which decide how the real one is made. Their samples are thrown away."""

from jaxsample.pilots.closing import Closing, closing_times
from jaxsample.pilots.hidden_phases import ACCEPT, TEMPER, UNEXCLUDED, accepted, advice, exclusions, more_sweeps
from jaxsample.pilots.ladders import by_rung_count, tuned_ladders
from jaxsample.pilots.members import member_closing_times
from jaxsample.pilots.mixing import PILOT_CHAINS, SAFETY_FACTOR, mixing_times
