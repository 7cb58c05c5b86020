"""Where weights come from, and how networks live in the host."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import comfy.model_management as memory_manager
import folder_paths
import huggingface_hub
import pytest
import torch
from hint_kit import StandIns, call, offline  # noqa: F401
from hint_oracles import TEED_FOLDER, UPERNET, as_images, photo, save_teed, save_upernet, write
from reins.annotators.runner import Network
from reins.annotators.weights import HubFile, WeightStore
from reins.errors import ReinsError
from reins.host.annotating import HostRunner

TEED_FILE = f"{TEED_FOLDER}/7_model.pth"
RESNET = HubFile("timm/resnet18.a1_in1k", "model.safetensors")


@pytest.fixture
def folder(offline):  # noqa: F811
    return offline


def teed(frames=1):
    return call("ReinsSoftEdge", image=as_images(*[photo(64, 64)] * frames), method="teed", resolution=64)


def test_offline_the_error_names_the_file_its_source_and_the_folder(folder):
    with pytest.raises(ReinsError) as error:
        teed()
    assert "https://huggingface.co/bdsqlsz/qinglong_controlnet-lllite/resolve/main/Annotators/7_model.pth" in str(
        error.value
    )
    assert str(error.value).endswith(str(folder / TEED_FOLDER))
    save_teed(folder)
    assert teed().std() > 0.05


@pytest.mark.parametrize("place", ["pack", "spoilt_config", "config", "variable", "extra_model_paths", "hub_cache"])
def test_copies_that_are_already_on_the_disk_are_used(place, folder, tmp_path, monkeypatch):
    pack, elsewhere = tmp_path / "custom_nodes" / "comfyui_controlnet_aux", tmp_path / "elsewhere"
    pack.mkdir(parents=True)
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "custom_nodes", ([str(pack.parent)], set()))
    save_teed(pack / "ckpts" if place in ("pack", "spoilt_config") else elsewhere)
    if place == "spoilt_config":
        (pack / "config.yaml").write_text(r'annotator_ckpts_path: "D:\models"')  # no such escape in YAML
    elif place == "config":
        (pack / "config.yaml").write_text("annotator_ckpts_path: ../../elsewhere")
    elif place == "variable":
        monkeypatch.setenv("AUX_ANNOTATOR_CKPTS_PATH", str(elsewhere))
    elif place == "extra_model_paths":
        monkeypatch.setitem(folder_paths.folder_names_and_paths, "annotators", ([str(elsewhere)], set()))
    elif place == "hub_cache":
        repo = tmp_path / "cache" / "models--bdsqlsz--qinglong_controlnet-lllite"
        write(torch.load(elsewhere / TEED_FILE), repo / "snapshots" / "abc" / "Annotators" / "7_model.pth")
        (repo / "refs").mkdir()
        (repo / "refs" / "main").write_text("abc")
    assert teed().std() > 0.05
    assert not folder.exists()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("damage", ["cut", "empty", "html", "code"])
def test_a_damaged_file_is_never_used(damage, folder, tmp_path, monkeypatch):
    save_teed(folder)
    path = folder / TEED_FILE
    if damage == "code":
        torch.save({"weight": Trap(tmp_path / "ran")}, path)
    else:
        path.write_bytes({"cut": path.read_bytes()[:-500], "empty": b"", "html": b"<!DOCTYPE html>"}[damage])
    with pytest.raises(ReinsError, match=r"7_model\.pth is incomplete"):
        teed()
    monkeypatch.setenv("AUX_ANNOTATOR_CKPTS_PATH", str(folder.rename(tmp_path / "aux")))
    with pytest.raises(ReinsError, match="Could not download"):  # another pack's damaged copy is passed over
        teed()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("save", "file", "kind", "tensor"),
    [
        (save_teed, TEED_FILE, "soft_edge_teed", "side_1.conv.bias"),
        (save_upernet, f"{UPERNET}/pytorch_model.bin", "segmentation", "decode_head.classifier.bias"),
    ],
)
def test_a_missing_tensor_is_an_error(save, file, kind, tensor, folder):
    save(folder)
    torch.save({name: value for name, value in torch.load(folder / file).items() if name != tensor}, folder / file)
    with pytest.raises(ReinsError, match=tensor):
        call("ReinsHint", image=torch.zeros(1, 64, 64, 3), kind=kind)


def test_a_real_hub_file_downloads_with_progress_and_a_cancelled_one_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    try:
        huggingface_hub.hf_hub_download(RESNET.repo, "config.json")
    except OSError:
        pytest.skip("the Hugging Face hub is out of reach")
    store, seen = WeightStore(tmp_path), []
    path = tmp_path / RESNET.repo / RESNET.name

    def cancel(done, total):
        raise memory_manager.InterruptProcessingException

    with pytest.raises(memory_manager.InterruptProcessingException):
        store.read(RESNET, cancel)
    assert not path.exists()
    assert store.read(RESNET, lambda *progress: seen.append(progress))["conv1.weight"].shape == (64, 3, 7, 7)
    assert seen[-1] == (path.stat().st_size,) * 2
    store.read(RESNET, cancel)  # it is there now, so no progress is reported


@pytest.mark.parametrize("hidden", [False, True])
def test_progress_and_cancel_as_the_hubs_other_clients_deliver_them(hidden, folder, monkeypatch):
    """Early 1.x releases give the bar a `name`. Xet feeds two bars from its own thread, and drops their errors."""

    def download(repo, name, local_dir, tqdm_class):
        network, disk = (tqdm_class(total=100, initial=0, disable=hidden, name="xet") for _ in range(2))
        with network, disk, ThreadPoolExecutor(1) as thread:
            for bar, count in ((network, 30), (network, 30), (disk, 50), (disk, 50)):
                thread.submit(bar.update, count)
        write({}, local_dir / name)

    def cancel_once(done, total):
        seen.append((done, total))
        if len(seen) == 1:
            raise memory_manager.InterruptProcessingException

    seen = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(memory_manager.InterruptProcessingException):
        WeightStore(folder).read(HubFile("some/model", "large.pth"), cancel_once)
    assert seen == [(30, 100), (60, 100), (60, 100), (100, 100)]


def test_a_connection_that_breaks_leaves_no_file(tmp_path, monkeypatch):
    sent = []

    class Cut(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in (("X-Repo-Commit", "a" * 40), ("ETag", '"abc"'), ("Content-Length", "1000")):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            sent.append(self.wfile.write(b"" if sent else b"x" * 100))

    with ThreadingHTTPServer(("127.0.0.1", 0), Cut) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        template = url + "/{repo_id}/{revision}/{filename}"
        for module in ("constants", "file_download"):  # 0.x releases read a copy in the second
            monkeypatch.setattr(f"huggingface_hub.{module}.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr("time.sleep", lambda _: None)
        with pytest.raises(ReinsError, match="Could not download"):
            WeightStore(tmp_path).read(HubFile("some/model", "cut.pth"), lambda *_: None)
        hub.shutdown()
    assert sent and not (tmp_path / "some/model/cut.pth").exists()


def test_a_network_loads_once_under_the_memory_manager_and_survives_unloading(folder):
    save_teed(folder)
    memory_manager.unload_all_models()
    first = teed()
    (folder / TEED_FILE).unlink()
    assert [type(loaded.model[0]).__name__ for loaded in memory_manager.loaded_models()] == ["Teed"]
    memory_manager.unload_all_models()
    assert not memory_manager.loaded_models()
    assert torch.equal(teed(), first)


def test_progress_is_shown_and_cancel_stops_within_a_frame(folder, monkeypatch):
    save_teed(folder)
    seen = []

    def watch(done, total, *_, **__):
        seen.append((done, total))
        memory_manager.interrupt_current_processing((done, total) == (2, 9))

    monkeypatch.setattr("comfy.utils.PROGRESS_BAR_HOOK", watch)
    monkeypatch.setattr("comfy.utils.PROGRESS_THROTTLE_MIN_INTERVAL", 0)
    with pytest.raises(memory_manager.InterruptProcessingException):
        teed(frames=9)
    assert len(teed(frames=2)) == 2
    assert seen == [(0, 9), (1, 9), (2, 9), (0, 2), (1, 2), (2, 2)]


@pytest.mark.parametrize(
    ("spare", "fits", "fixed", "batches"),
    [(0, 8, None, [1] * 7), (3, 8, None, [3, 3, 1]), (8, 2, None, [2, 2, 2, 1]), (0, 8, 5, [5, 5])],
)
def test_batches_fit_the_memory_and_halve_when_it_runs_out(spare, fits, fixed, batches):
    seen = []

    class Doubler(torch.nn.Module):
        def forward(self, batch):
            if len(batch) > fits:
                raise torch.cuda.OutOfMemoryError
            seen.append(len(batch))
            return 2 * batch

    runner = StandIns({"net": Doubler()})
    runner.spare_memory = lambda: spare * 4 * 100
    inputs = torch.arange(28.0).view(7, 1, 2, 2)
    outputs = runner.map(Network((HubFile("", "net"),), None, bytes_per_pixel=100, batch=fixed), inputs)
    assert torch.equal(torch.stack(list(outputs)), 2 * inputs)
    assert seen == batches


@pytest.mark.skipif(not hasattr(torch, "AcceleratorError"), reason="this torch has only the one error")
def test_the_drivers_out_of_memory_error_halves_a_batch_too_and_no_other_does(folder, monkeypatch):
    def one_at_a_time(error):
        def forward(batch):
            if len(batch) > 1:
                raise error
            return batch

        runner = HostRunner()
        runner.ready, runner.spare_memory = lambda *_: forward, lambda: 2**40
        return list(runner.map(Network((), None), torch.ones(3, 1, 2, 2)))

    monkeypatch.setattr(memory_manager, "discard_cuda_async_error", lambda: None)
    assert len(one_at_a_time(torch.AcceleratorError("CUDA error: out of memory"))) == 3
    with pytest.raises(RuntimeError, match="illegal"):
        one_at_a_time(torch.AcceleratorError("CUDA error: illegal instruction"))
