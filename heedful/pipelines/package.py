"""A bento: the package's code, some bundles at fixed versions, and the versions of what serving needs."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from contextlib import chdir
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from heedful.bundle import EXTRAS, copy_bundle, read_manifest
from heedful.errors import UserError
from heedful.pipelines.located import LOCATED_LIST, Located
from heedful.pipelines.registry.references import chosen_models
from heedful.tables.files import read_text

PACKAGE = Path(__file__).parents[1]
BENTOFILE = PACKAGE / "service" / "bentofile.yaml"
BUNDLES = "bundles"
INDEX = "index.json"
NOT_FOR_SERVING = {"mlflow", "scikit-learn", "sqlalchemy", "uv"}
OF_THE_PLATFORM = re.compile("platform|os_name")


def build(
    references: Sequence[str], bentofile: Path | None = None, gpu: bool = False
) -> tuple[str, Path, list[Located]]:
    """The bento's tag, folder and models. It is built from a folder that holds nothing else, so no data can enter."""
    import bentoml
    from bentoml.exceptions import BentoMLException

    models = chosen_models(references)
    with TemporaryDirectory() as folder:  # not in the home: BentoML reads nothing under a name such as .heedful
        stage = Path(folder)
        (stage / BENTOFILE.name).write_text(for_device(bentofile or BENTOFILE, gpu), encoding="utf-8")
        shutil.copytree(PACKAGE, stage / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        extras = {extra for model in models for extra in read_manifest(model.folder).facts.get(EXTRAS, ())}
        (stage / "constraints.txt").write_text("\n".join(serving_requirements(extras)) + "\n", encoding="utf-8")
        pinned = [
            Located(folder=Path(str(n)), name=m.name, version=m.version, served_as=m.served_as)
            for n, m in enumerate(models)
        ]
        for model, place in zip(models, pinned, strict=True):
            copy_bundle(model.folder, stage / BUNDLES / place.folder)
        (stage / BUNDLES / INDEX).write_bytes(LOCATED_LIST.dump_json(pinned))
        try:
            with chdir(stage):  # BentoML reads no file outside the working directory
                bento = bentoml.bentos.build_bentofile(labels={"models": ",".join(map(str, models))})
        except BentoMLException as error:
            raise UserError(f"BentoML could not build from {bentofile or BENTOFILE.name}: {error}") from None
    Path(bento.path).chmod(0o700)  # a recommender's bundle holds its users' histories
    return str(bento.tag), Path(bento.path), models


def for_device(bentofile: Path, gpu: bool) -> str:
    """An image's packages are installed by uv, which by default takes torch with gigabytes of CUDA's libraries."""
    try:
        config = yaml.safe_load(read_text(bentofile))
        config.pop("include", None)  # a user's list would go out of date, and the folder holds only what is needed
        envs = config.setdefault("envs", [])
        name, value = ("HEEDFUL_DEVICE", "cuda") if gpu else ("UV_TORCH_BACKEND", "cpu")
        if not {"HEEDFUL_DEVICE", "UV_TORCH_BACKEND"} & {env["name"] for env in envs}:
            envs.append({"name": name, "value": value})
    except (yaml.YAMLError, AttributeError, TypeError, KeyError):
        raise UserError(f"{bentofile} is not a bentofile. Start from a copy of {BENTOFILE}.") from None
    return yaml.safe_dump(config, sort_keys=False)


def packaged_models() -> list[Located]:
    """A bento's. BentoML works in its folder, but given a tag it may import an installed Heedful, not the bento's."""
    folder = Path.cwd() / BUNDLES
    listed = LOCATED_LIST.validate_json((folder / INDEX).read_bytes()) if (folder / INDEX).exists() else []
    return [model.model_copy(update={"folder": folder / model.folder}) for model in listed]


def serving_requirements(extras: set[str]) -> list[str]:
    """Everything that serving needs, at the versions installed here. A tag such as +cpu would not install elsewhere."""
    pins: dict[str, str] = {}
    waiting = [need for need in needs_of("heedful", extras) if canonicalize_name(need.name) not in NOT_FOR_SERVING]
    while waiting:
        need = waiting.pop()
        if (name := canonicalize_name(need.name)) not in pins:
            pins[name] = metadata.version(name).partition("+")[0]
            waiting += needs_of(name, need.extras)
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def needs_of(distribution: str, extras: set[str]) -> list[Requirement]:
    """Less those that depend on the platform, which the installer chooses where the bento is installed."""
    listed = map(Requirement, metadata.requires(distribution) or [])
    needs = (need for need in listed if not OF_THE_PLATFORM.search(str(need.marker)))
    return [n for n in needs if not n.marker or any(n.marker.evaluate({"extra": extra}) for extra in {"", *extras})]
