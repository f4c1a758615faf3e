"""js.log_z by annealing, beside the model counters pyganak and pyapproxmc. Each row is a whole process, cold."""

import json
from functools import partial

from benchmark import cold, cold_call

import jaxsample as js

# Each prints ln Z. Its clauses forbid both ends of an edge.
PEERS = {
    "pyganak": """
import json, math, sys, pyganak
n, clauses = json.loads(sys.argv[1])
counter = pyganak.Counter()
counter.new_vars(n)
counter.add_clauses(clauses)
print(f"{math.log(counter.count()):.3f}, exact")
""",
    "pyapproxmc": """
import json, math, sys, pyapproxmc
n, clauses = json.loads(sys.argv[1])
counter = pyapproxmc.Counter(epsilon=0.8, delta=0.2)
for clause in [*clauses, [n, -n]]:
    counter.add_clause(clause)
cells, hashes = counter.count()
print(f"{math.log(cells) + hashes * math.log(2):.3f} ± 0.59 at 80%")
""",
}
SIZES = [(100, 0.01, 10), (150, 0.01, 0), (200, 0.01, 0), (1000, 0.01, 15), (10_000, 0.05, 30), (100_000, 0.5, 60)]


def rows(options):
    for n, error, seconds in [(20, 0.01, 0)] if options.quick else SIZES:
        work = f"independent sets of G({n:,}, 4/n)"
        call = f"js.log_z(js.HardCore(js.gnp({n}, 4, seed=0)), error={error}, method='anneal')"
        yield f"{work}, jaxsample", f"± {error} in {seconds} s" if seconds else "", partial(cold_call, call)
        for name, code in PEERS.items() if n <= 200 else ():
            problem = json.dumps([n, (-1 - js.gnp(n, 4, seed=0).edges).tolist()])
            yield f"{work}, {name}", "", partial(cold, "-c", code, problem, limit=options.limit or 60)
