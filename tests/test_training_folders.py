"""The training command, and the folders that people bring to it."""

import json
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image
from reins.demo import drawings, loader
from reins.errors import ReinsError
from reins.harness.boot import PACK
from reins.host import train_command
from reins.host.datasets import from_folder
from reins.training.folder import bucket, scan
from safetensors.torch import load_file


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "hints").mkdir(parents=True)
    for i in range(4):
        picture, caption = drawings.draw(i)
        picture = picture[:, :64].repeat(2, 1) if i % 2 else np.hstack([picture] * 2)[:64]
        Image.fromarray(picture).save(tmp_path / "data" / f"{i}.png")
        Image.fromarray(picture.max(2) > 150).save(tmp_path / "data" / "hints" / f"{i}.png")
        (tmp_path / "data" / f"{i}.txt").write_text(caption + " café", "utf-8")
    return tmp_path / "data"


def examples(folder, annotator=None):
    found, fill = from_folder(*loader.load(), folder, 128, annotator, folder.parent / "cache", "")
    fill()
    return [found.fetch(i) for i in range(len(found.shapes))]


def test_files_as_people_save_them(folder):
    expected, captions = examples(folder), [item.caption for item, _ in scan(folder, True)]
    assert [tuple(example.latent.shape) for example in expected] == [(4, 8, 32), (4, 16, 16)] * 2
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.open(folder / "0.png").transpose(Image.Transpose.ROTATE_90).save(folder / "0.png", exif=turned)
    Image.open(folder / "1.png").convert("RGBA").save(folder / "1.png")
    (folder / "1.png").rename(folder / "1.PNG")
    lines = Image.open(folder / "hints" / "2.png").convert("L")
    Image.merge("LA", [Image.new("L", lines.size, 255), lines]).save(folder / "hints" / "2.png")
    Image.fromarray(np.array(Image.open(folder / "hints" / "3.png")) * np.uint16(65535)).save(
        folder / "hints" / "3.png"
    )
    for i, encoding in enumerate(["utf-8-sig", "utf-16", "utf-8"]):
        (folder / f"{i}.txt").write_bytes(f"{captions[i]}\r\n".encode(encoding))
    (folder / "2.txt").rename(folder / "2.TXT")
    for litter in ("._0.png", "Thumbs.db"):
        (folder / litter).write_bytes(b"\0")
    assert [item.caption for item, _ in scan(folder, True)] == captions
    torch.testing.assert_close(examples(folder), expected, rtol=0, atol=0)


@pytest.mark.parametrize("as_list", [False, True])
def test_the_fill50k_layout(as_list, folder):
    expected = examples(folder)
    entries = [{"source": f"hints\\{i}.png", "target": f"{i}.png", "prompt": drawings.draw(i)[1]} for i in range(4)]
    text = json.dumps(entries, indent=1) if as_list else "\r\n".join(map(json.dumps, entries)) + "\r\n\r\n"
    (folder / "prompt.json").write_bytes(text.encode("utf-8-sig"))
    (folder / "0.txt").unlink()
    torch.testing.assert_close(examples(folder), expected, rtol=0, atol=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("caption", ["Pokémon, \u200b, ©", "♥♥♥ >_<", ""])
def test_short_captions_are_not_mistaken_for_another_encoding(caption, encoding, folder):
    (folder / "0.txt").write_bytes(caption.encode(encoding))
    assert scan(folder, True)[0][0].caption == caption


def test_a_code_page_is_refused_since_it_could_be_any(folder):
    assert "mañana".encode("cp1252") == "mańana".encode("cp1250")
    (folder / "0.txt").write_bytes("mañana".encode("cp1252"))
    with pytest.raises(ReinsError, match=r"0\.txt is not UTF-8"):
        scan(folder, True)


def test_each_bad_line_of_a_listing_is_named(folder):
    good = json.dumps({"source": "hints/0.png", "target": "0.png", "prompt": ""})
    (folder / "prompt.json").write_text("\n".join([good, "", good + ",", good.replace('""', "null"), good]))
    with pytest.raises(ReinsError) as caught:
        scan(folder, True)
    assert re.findall(r"line \d", str(caught.value)) == ["line 3", "line 4"]


def test_hints_from_an_annotator(folder):
    edges = examples(folder, "canny")[1].hint
    assert set(edges.unique().tolist()) == {0, 1}
    assert 0 < edges.mean() < 0.1


def test_every_fault_is_reported_by_name_at_once(folder):
    (folder / "0.txt").unlink()
    (folder / "hints" / "1.png").rename(folder / "hints" / "9.png")
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    (folder / "1.txt").write_bytes("一只猫在草地上".encode("gbk"))
    Image.new("L", (10, 20)).save(folder / "hints" / "3.png")
    with pytest.raises(ReinsError) as caught:
        scan(folder, True)
    for fault in (
        "0.png has no .txt",
        "1.png has no hint",
        "9.png has no picture",
        "2.png as a picture",
        "3.png is 10x20",
    ):
        assert fault in str(caught.value)
    assert "1.txt is not UTF-8" in str(caught.value)


def test_buckets():
    assert [bucket(size, 512) for size in ((3000, 3000), (1920, 1080), (10, 9000))] == [
        (512, 512),
        (704, 384),
        (256, 1024),
    ]


def arguments(folder, output, *more):
    return ["demo", folder, folder.parent / output, "--size", 128, "--learning-rate", 1e-3, "--sample-every", 0, *more]


def in_process(monkeypatch, *given):
    monkeypatch.setattr("sys.argv", ["train", *map(str, arguments(*given))])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    train_command.main(loader.load)
    return load_file(given[0].parent / given[1] / "checkpoint")


def command(*given, launcher=()):
    return [sys.executable, *launcher, PACK / "run.py", "--no-setup", "train", *map(str, arguments(*given))]


def test_a_killed_run_resumes_to_the_same_weights(folder, monkeypatch):
    settings = "--steps", 30, "--save-every", 2
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}  # their number decides the order of sums
    with subprocess.Popen(command(folder, "killed", *settings), env=os.environ | threads) as process:
        while process.poll() is None and not (folder.parent / "killed" / "checkpoint").exists():
            time.sleep(0.01)
        process.kill()
    assert 0 < len(load_file(folder.parent / "killed" / "checkpoint")["losses"]) < 30
    resumed, unbroken = (in_process(monkeypatch, folder, output, "--steps", 30) for output in ("killed", "unbroken"))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    (folder / "0.txt").write_text("blue")
    with pytest.raises(SystemExit, match="another seed, data"):
        in_process(monkeypatch, folder, "killed", "--steps", 40, "--seed", 1)
    torch.testing.assert_close(load_file(folder.parent / "killed" / "checkpoint"), unbroken, rtol=0, atol=0)


def test_two_processes_match_one_with_twice_the_batch(folder, monkeypatch):
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"
    subprocess.run(command(folder, "two", "--steps", 4, "--batch-size", 1, launcher=torchrun), check=True)
    two = load_file(folder.parent / "two" / "checkpoint")
    one, half = (in_process(monkeypatch, folder, f"one-{size}", "--steps", 4, "--batch-size", size) for size in (2, 1))
    torch.testing.assert_close(two["losses"], one["losses"], rtol=1e-4, atol=0)

    def outputs(state):
        return torch.cat([tensor.flatten() for name, tensor in state.items() if name.startswith("weights.zero_convs")])

    assert (
        (outputs(two) - outputs(one)).norm() < 1e-3 * outputs(one).norm() < (outputs(half) - outputs(one)).norm() / 100
    )
