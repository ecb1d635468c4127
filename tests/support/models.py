"""Small ONNX models, written as text."""

import onnx.parser


def model(graph, opset=13, ir_version=8):
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>\n'
    return onnx.parser.parse_model(header + graph).SerializeToString()


HEALTHY = model("g (float[1, 3, 4, 4] x) => (float[1, 3, 4, 4] y) { r = Relu(x)  y = Add(r, x) }")
# Wrong values up to 2.3.0.
BILINEAR = model(
    """g (float[1, 2, 4, 4] x) => (float[1, 2, 8, 8] y) <float[4] scales = {1, 1, 2, 2}> {
        a = Tanh(x)
        b = Resize <mode = "linear", coordinate_transformation_mode = "half_pixel"> (a, , scales)
        y = Neg(b)
    }"""
)
# Aborts on every release.
POOL_3D = model(
    """g (float[1, 2, 2, 4, 4] x) => (float[1, 2, 2, 2, 2] y) {
        a = Relu(x)
        y = MaxPool <kernel_shape = [1, 2, 2], strides = [1, 2, 2]> (a)
    }"""
)
