"""Find the model files that a user names, on the disk or on the Hugging Face hub."""

import re
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from ..errors import ReinsError

# Among a repository's files, the first pattern that matches wins.
PREFERRED = (r"emaonly\.safetensors$", r"fp16\.safetensors$", r"\.safetensors$")


def choose(files: list[str]) -> str | None:
    """The single-file model of a repository: at its top level, and no LoRA or VAE."""
    top = sorted(name for name in files if not re.search("/|lora|vae", name))
    return next((name for pattern in PREFERRED for name in top if re.search(pattern, name)), None)


def locate(name: str) -> Path:
    """`name` is a file, `owner/repository` or `owner/repository/file`."""
    if Path(name).expanduser().is_file():
        return Path(name).expanduser().absolute()
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+(/.+)?", name):
        raise ReinsError(f"{name} is neither a file nor a hub name such as lllyasviel/control_v11p_sd15_canny.")
    owner, repository, *rest = name.split("/", 2)
    repository = f"{owner}/{repository}"
    try:
        file = rest[0] if rest else choose(huggingface_hub.list_repo_files(repository))
        if file is None:
            raise ReinsError(f"{repository} has no safetensors file at its top level. Name one: {repository}/FILE.")
        # A diffusers model is told apart by the config beside it.
        folder = huggingface_hub.snapshot_download(repository, allow_patterns=[file, "config.json"])
    except (HfHubHTTPError, EntryNotFoundError, OSError) as error:
        raise ReinsError(
            f"{name} is not a file here, and the hub did not give it ({type(error).__name__}). "
            "Check the name, or download the file and pass its path."
        ) from error
    if not (Path(folder) / file).is_file():
        raise ReinsError(f"{repository} has no file {file}. Check the name.")
    return Path(folder) / file
