"""Export the learned sensor graph. An edge's weight is its mean attention.

The extension picks the format: .csv, .parquet or .jsonl for a table of source, target and
weight; .graphml, which adds each sensor's unit and R2, for Gephi, yEd or NetworkX; .pt, a dict of
x (the embeddings), edge_index, edge_weight and names, for PyG: Data(**torch.load(path)).

  gdn graph plant.gdn --out graph.graphml
"""

from pathlib import Path

from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.errors import InputError
from gdn.files import atomic_path, check_outputs

FORMATS = (".csv", ".parquet", ".jsonl", ".graphml", ".pt")


PARAMETERS = [
    Argument("model"),
    Option("--out", "FILE", "the graph to write", required=True, own=True),
]


def run(args: Args) -> None:
    check_outputs([args.out], [args.model])
    suffix = Path(args.out).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{args.out}: cannot write this format; end it in {', '.join(FORMATS)}")
    from gdn.detector import Detector
    from gdn.tables.writing import write_table

    detector = Detector.load(args.model, device="cpu")
    edges = detector.graph_
    if suffix == ".graphml":
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(detector.sensor_info_[["unit", "r2"]].to_dict("index").items())
        graph.add_weighted_edges_from(edges.itertuples(index=False))
        with atomic_path(args.out) as scratch:
            networkx.write_graphml(graph, scratch)
    elif suffix == ".pt":
        import torch

        with atomic_path(args.out) as scratch:
            graph_data = detector.to_pyg().to_dict() | {"names": list(map(str, detector.sensors_))}
            torch.save(graph_data, scratch)
    else:
        write_table(edges, args.out, index=False)
    print(f"Wrote {args.out}: {len(detector.sensors_)} sensors and {len(edges)} edges.")
