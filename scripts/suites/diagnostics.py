"""Gaps, `diagnose`, the paper's own chain and TV bounds on large graphs. Each row is a whole process, cold."""

from functools import partial

from benchmark import cold_call, cold_command


def rows(options):
    shrink = 50 if options.quick else 1
    small, medium, large, leaves, graphs = (size // shrink for size in (1000, 10_000, 100_000, 20_000, 5000))

    def call(expression):
        return partial(cold_call, expression, limit=options.limit)

    def command(line):
        return partial(cold_command, *line.split(), limit=options.limit)

    for name, graph, target in [
        (f"G({medium:,}, 4/n)", f"js.gnp({medium}, 4)", "5 s"),
        (f"G({large:,}, 4/n)", f"js.gnp({large}, 4)", "25 s"),
        (f"a star of {leaves:,}", f"js.Graph.from_edges([(0, leaf + 1) for leaf in range({leaves})])", "10 s"),
    ]:
        yield (
            f"`js.spectral_gap`, hard-core at 0.9, {name}",
            target,
            call(f"js.spectral_gap(js.HardCore({graph}, 0.9))"),
        )

    for n, target in [(medium, "15 s"), (large, "90 s")]:
        work = f"`jaxsample diagnose`, hard-core at 0.9, G({n:,}, 4/n)"
        yield work, target, command(f"diagnose gnp:n={n},d=4 --fugacity 0.9")

    theorem = f"js.sample(js.HardCore(js.gnp({medium}, 4), 0.9), 1024, epsilon=0.01, dynamics='random').guarantee"
    yield f"Theorem 1's call, hard-core at 0.9, G({medium:,}, 4/n), 1,024 chains", "10 s", call(theorem)

    batch = f"tv gnp:n=12,d=3,count={graphs} --fugacity 0.625 --sweeps 5"
    yield f"`jaxsample tv` on {graphs:,} graphs of 12 vertices, 5 sweeps", "15 s", command(batch)

    matchings = f"js.Matchings(js.gnp({small}, 4), 0.6)"
    work = f"upper TV bound, matchings at 0.6, G({small:,}, 4/n), 200 sweeps"
    yield f"{work}, `js.tv_distance`", "under 0.05", call(f"js.tv_distance(js.sample({matchings}, sweeps=200)).high")
    yield f"{work}, `js.tv_curve`", "under 0.05", call(f"js.tv_curve({matchings}, [200]).high.item()")
