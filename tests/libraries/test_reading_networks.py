"""Which library's network a post gives in code or names in words, and where its files may come from."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from triage.errors import TriageError
from triage.progress import Progress
from triage.reading.code.networks import named_network
from triage.reading.readers import read
from triage.settings import Settings
from triage.sources.saved import report_from_bytes
from triage.toolkits.model_hub import ModelHub
from triage.workflows.intake.named_networks import network_worth_building

WRAPPER = """\
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = {}
    def forward(self, x):
        return self.body(x)"""


def reading_of(text):
    return read(report_from_bytes("post", text.encode()))


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("import torchvision.models as tm\nnet = tm.resnet50(weights=None).eval()", [("resnet50", True)]),
        ("net = models.vgg11()\ntorch.onnx.export(net, torch.rand(1, 3, 32, 32), 'a.onnx')", [("vgg11", True)]),
        ("from timm import create_model\nm = create_model('edgenext_small')", [("edgenext_small", True)]),
        ("t = AutoTokenizer.from_pretrained('a/b')\nm = AutoModel.from_pretrained('a/b')", [("b", True)]),
        ("m = torch.hub.load('pytorch/vision:v0.10.0', 'alexnet')\nt = torch.jit.trace(m, x)", [("alexnet", True)]),
        (WRAPPER.format("timm.create_model('resnet18')"), [("Net", True)]),
        ("from torchvision import transforms\n" + WRAPPER.format("nn.ReLU()"), [("Net", False)]),
        (WRAPPER.format("nn.ReLU()") + "\ndef resnet18():\n    return Net()\nm = resnet18()", [("resnet18", False)]),
        ("m = torch.hub.load('someone/else', 'net')", []),
    ],
)
def test_the_libraries_are_needed_only_where_the_model_uses_them(code, found):
    candidates = reading_of(f"It fails\n\n```python\n{code}\n```").candidates
    assert [(each.label, each.snippet.needs_libraries) for each in candidates] == found


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("ResNet-50 fails", "torchvision.models.resnet50()"),
        ("转换MobileNetV3-Large报错", "timm.create_model('mobilenetv3_large_100')"),
        ("torchvision's mobilenet_v3_small.onnx fails", "torchvision.models.mobilenet_v3_small()"),
        ("resnet18 works fine, but Swin-T fails", "timm.create_model('swin_tiny_patch4_window7_224')"),
        ("edgenext_xx_small, a ConvNeXt from timm, fails", "timm.create_model('edgenext_xx_small')"),
        ("https://huggingface.co/intfloat/e5-small-v2 fails", "from_pretrained('intfloat/e5-small-v2')"),
        ("MiniLM fails", "from_pretrained('sentence-transformers/all-MiniLM-L6-v2')"),
        ("RetinaFace with a MobileNet backbone fails", None),
        ("It fails, see resnet_build.log", None),
        ("Robert was invited, and it fails", None),
    ],
)
def test_a_name_in_words(words, call):
    network = named_network(words, [])
    assert network.snippet.statements[0][0].endswith(call) if call else network is None


@pytest.mark.parametrize(
    ("words", "is_built"),
    [
        ("resnet18 gives wrong results on the simulator", True),
        ("resnet18 does not convert", True),
        ("mobilenet_v1.tflite does not convert", False),
        ("How fast is resnet18 on RK3588?", False),
        ("The resnet18 example stops:\nModuleNotFoundError: No module named 'rknn'", False),
        ("For resnet18 I ran pip install.\nERROR: No matching distribution found for tensorflow==2.8.0", False),
    ],
)
def test_a_named_network_is_built_only_if_it_could_show_the_trouble(words, is_built):
    assert bool(network_worth_building(reading_of(words), words)) is is_built


@pytest.fixture
def requests(monkeypatch):
    """What a hub on this machine is asked. Each of its files has 2 MB."""
    seen, size = [], 2 << 20

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.extend([(self.command, self.headers.get("Authorization"))] * ("/resolve/" in self.path))
            self.send_response(404 if "/absent/" in self.path else 200)
            for name, value in (("X-Repo-Commit", "a" * 40), ("ETag", '"b"'), ("Content-Length", size)):
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(bytes(size))

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_TOKEN", "the-operators")
        yield seen
        server.shutdown()


def test_weights_are_downloaded_once_and_without_the_operators_token(requests, tmp_path):
    hub = ModelHub(Settings(offline=False), tmp_path, Progress())
    assert [len(hub.file("a/b", "model.safetensors")) for _ in range(2)] == [2 << 20] * 2
    assert [each for each in requests if each != ("HEAD", None)] == [("GET", None)]


@pytest.mark.parametrize(
    ("model", "file", "settings", "why"),
    [
        ("a/b", "pytorch_model.bin", {}, "bad-name"),
        ("a/../b", "model.safetensors", {}, "bad-name"),
        ("/a/b", "model.safetensors", {}, "bad-name"),
        ("a/b", "model.safetensors", {"offline": True}, "offline"),
        ("a/b", "model.safetensors", {"model_limit_mb": 1}, "too-large"),
        ("a/absent", "model.safetensors", {}, "not-on-hub"),
    ],
)
def test_what_is_not_downloaded(model, file, settings, why, requests, tmp_path):
    with pytest.raises(TriageError) as refusal:
        ModelHub(Settings(**{"offline": False, **settings}), tmp_path, Progress()).file(model, file)
    assert refusal.value.message.code == f"libraries.{why}"
    assert requests == [("HEAD", None)] * (why in ("too-large", "not-on-hub"))
