"""Times kernreg beside scikit-learn and scikit-learn-intelex. Run it on an idle machine."""

import argparse
import importlib.util
import math
import multiprocessing
from statistics import geometric_mean, median

from cases import CASES, QUICK, SUITE
from contestant import MODULES, serve

PEERS = ["scikit-learn", "intelex"]
REPEAT_BELOW = 15  # Seconds. A slower fit is timed once.


def race(name, libraries, arguments):
    """Interleave the libraries' fits. A result with only "fit" was cut off."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, {}
    for library in libraries:
        pipes[library], theirs = context.Pipe()
        given = theirs, library, name, arguments.data, arguments.against
        processes[library] = context.Process(target=serve, args=given, daemon=True)
        processes[library].start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()
    times, results = {library: [] for library in libraries}, {}
    for _ in range(arguments.repeats):
        for library, pipe in pipes.items():
            if library in results or max(times[library], default=0) > REPEAT_BELOW:
                continue
            pipe.send("fit")
            if pipe.poll(arguments.cut_off):
                times[library].append(pipe.recv())
            else:
                processes[library].kill()
                results[library] = {"fit": arguments.cut_off}
    for library, pipe in pipes.items():
        if library not in results:
            pipe.send("describe")
            results[library] = {"fit": median(times[library]), **pipe.recv()}
        processes[library].join()
    return results


def ratio(results, peer, measure):
    theirs = results.get(peer, {}).get(measure, math.nan)
    return theirs / results["kernreg"].get(measure, math.nan)


def cells(name, results):
    ours = results["kernreg"]
    reference = results.get("scikit-learn", {}).get("objective", math.nan)
    lead = (ours.get("objective", math.nan) - reference) / abs(reference)
    # A time counts only with a certificate, and an objective within 1e-5 of LIBSVM's or better.
    void = "" if ours.get("certified") and not lead < -1e-5 else " (void)"
    row = {"case": name + void, "fit, s": f"{ours['fit']:.3g}"}
    for measure in ("fit", "predict", "predict one"):
        for peer in PEERS[: 1 if measure == "predict one" else 2]:
            cut_off = ">" if len(results.get(peer, ())) == 1 else ""
            row[f"{measure} vs {peer}"] = f"{cut_off}{ratio(results, peer, measure):.1f}"
    row["peak MB"] = " / ".join(
        f"{each.get('peak MB', math.nan):.0f}"
        for each in map(results.get, sorted(results, key=[*MODULES].index))
    )
    row["objective vs LIBSVM"] = f"{lead:+.0e}"
    row["entries / (n SV)"] = f"{ours.get('entries') or math.nan:.1f}"
    return {
        title: "-" if "nan" in text and "/" not in text else text.replace("nan", "-")
        for title, text in row.items()
    }


def draw(table, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.36 * len(table) + 1), layout="constrained")
    axes = figure.subplots()
    for shift, peer in zip((-0.2, 0.2), PEERS, strict=True):
        ratios = [ratio(results, peer, "fit") for results in table.values()]
        bars = axes.barh([at + shift for at in range(len(table))], ratios, 0.4, label=peer)
        cut = [">" if len(results.get(peer, ())) == 1 else "" for results in table.values()]
        axes.bar_label(
            bars, [f"{c}{r:.1f}" for c, r in zip(cut, ratios, strict=True)], padding=2, fontsize=7
        )
    axes.set(
        xscale="log", xlabel="its fit time / kernreg's", yticks=range(len(table)), yticklabels=table
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=100)


def against(arguments):
    leads = []
    for name in arguments.cases:
        results = race(name, ["kernreg", "other"], arguments)
        leads.append(ratio(results, "other", "fit"))
        memory = " against ".join(f"{each['peak MB']:.0f}" for each in results.values())
        print(f"{name}: {leads[-1]:.2f} times as fast; peak MB {memory}", flush=True)
    print(f"Geometric mean: {geometric_mean(leads):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of NAME.npz and NAME.svm.xz files")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--quick", dest="cases", action="store_const", const=QUICK)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cut-off", type=float, default=150, help="seconds for one fit")
    parser.add_argument("--plot", help="where to save a picture of the ratios")
    parser.add_argument("--against", help="race another checkout of kernreg, and not the peers")
    arguments = parser.parse_args()
    if arguments.against:
        return against(arguments)
    libraries = [
        name for name, module in MODULES.items() if importlib.util.find_spec(module.split(".")[0])
    ]
    table = {}
    for name in arguments.cases:
        table[name] = race(name, libraries, arguments)
        row = cells(name, table[name])
        if len(table) == 1:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)
    suite = [results for name, results in table.items() if name in SUITE]
    print()
    for peer in libraries[1:] if suite else ():
        means = (geometric_mean([ratio(r, peer, m) for r in suite]) for m in ("fit", "predict"))
        print(
            "Geometric mean over {} suite cases against {}: fit {:.1f}, predict {:.1f}".format(
                len(suite), peer, *means
            )
        )
    if {"codrna", "codrna-tenth"} <= table.keys():
        growth = (
            f"{name} {table['codrna'][name]['fit'] / table['codrna-tenth'][name]['fit']:.0f}"
            for name in libraries
        )
        print(f"Growth in fit time from n to 10 n on codrna: {', '.join(growth)}")
    if arguments.plot:
        draw(table, arguments.plot)
    return None


if __name__ == "__main__":
    main()
