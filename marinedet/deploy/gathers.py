"""An ONNX graph without GridSample, which several TensorRT versions silently miscompile."""

import onnx
import onnx.parser

# Bilinear sampling with zeros outside the map and corners not aligned: a gather of each point's four neighbours.
BILINEAR = """
bilinear (float[N, C, H, W] values, float[N, Q, P, 2] grid) => (float[N, C, Q, P] sampled)
<float zero = {0}, float half = {0.5}, float one = {1}, float[1] unit = {1},
 float[4, 2] corners = {0, 0, 1, 0, 0, 1, 1, 1},
 int64[2] wh = {3, 2}, int64[1] w = {0}, int64[1] last = {-1}, int64[1] four = {4}, int64[1] every = {1},
 int64[5] by_point = {0, 1, -1, 1, 2}, int64[3] by_row = {0, 0, -1}>
{
    shape = Shape (values)
    whole_sides = Gather (shape, wh)
    sides = Cast <to = 1> (whole_sides)
    points = Reshape (grid, by_point)
    from_edge = Add (points, one)
    half_sides = Mul (sides, half)
    in_pixels = Mul (from_edge, half_sides)
    position = Sub (in_pixels, half)
    first = Floor (position)
    cells = Add (first, corners)
    limits = Sub (sides, one)
    from_zero = Max (cells, zero)
    inside = Min (from_zero, limits)

    offsets = Sub (position, cells)
    distances = Abs (offsets)
    nearness = Sub (one, distances)
    is_inside = Equal (inside, cells)
    shares = Where (is_inside, nearness, zero)
    corner_weights = ReduceProd <axes = [-1], keepdims = 0> (shares)
    weights = Reshape (corner_weights, by_row)

    width = Gather (sides, w)
    steps = Concat <axis = 0> (unit, width)
    moves = Mul (inside, steps)
    corner_places = ReduceSum <keepdims = 0> (moves, last)
    flat_places = Reshape (corner_places, by_row)
    places = Cast <to = 7> (flat_places)
    leading = Shape <end = 2> (values)
    per_channel = Concat <axis = 0> (leading, every)
    indices = Expand (places, per_channel)

    rows = Reshape (values, by_row)
    neighbours = GatherElements <axis = 2> (rows, indices)
    weighted = Mul (neighbours, weights)
    counts = Shape <start = 1, end = 3> (grid)
    by_corner = Concat <axis = 0> (leading, counts, four)
    grouped = Reshape (weighted, by_corner)
    sampled = ReduceSum <keepdims = 0> (grouped, last)
}
"""


def without_grid_sample(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes `model` itself."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "GridSample":
            nodes.append(node)
            continue
        own = f"{node.name}/"
        part = onnx.compose.add_prefix_graph(onnx.parser.parse_graph(BILINEAR), own)
        ends = {f"{own}values": node.input[0], f"{own}grid": node.input[1], f"{own}sampled": node.output[0]}
        for step in part.node:
            step.name = step.output[0]
            step.input[:], step.output[:] = (
                [ends.get(name, name) for name in names] for names in (step.input, step.output)
            )
        model.graph.initializer.extend(part.initializer)
        nodes += part.node
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model
