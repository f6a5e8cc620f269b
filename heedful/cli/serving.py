"""Commands that serve models, or package them to be served."""

import json
from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.options import (
    Device,
    Json,
    Names,
    Port,
)


def demo(
    serve: Annotated[bool, typer.Option(help="Serve the models afterwards.")] = True,
    port: Port = 3000,
    every: Annotated[bool, typer.Option("--all", help="Train the models of the other tasks too.")] = False,
) -> None:
    """Train the health and recommendation models on synthetic data, print requests to try, and serve."""
    from heedful.home import SAMPLE, made_home
    from heedful.pipelines.demo import curl_lines, train_samples
    from heedful.service import launch
    from heedful.service.environment import api_key

    if serve:
        launch.checked_address(launch.LOOPBACK, port)
    folder, names = made_home() / SAMPLE, []
    for result in train_samples(folder, every):
        print(f"{result.name}, on synthetic data: {result.verdict}", flush=True)
        names.append(result.name)
    print("\nTry this from another terminal" + ("" if serve else f", after `heedful serve --port {port}`") + ":\n")
    print("\n\n".join(curl_lines(folder, launch.url_of(launch.LOOPBACK, port), bool(api_key()), every)) + "\n")
    if serve:
        launch.serve(names, launch.LOOPBACK, port, workers=1)


def serve(
    names: Names = None,
    host: Annotated[str, typer.Option(help="Anything but loopback needs HEEDFUL_API_KEY.")] = "127.0.0.1",
    port: Port = 3000,
    workers: Annotated[int, typer.Option(min=1)] = 1,
    device: Device = "cpu",
) -> None:
    """Serve models over HTTP. A model that is named by an alias follows it."""
    from heedful.service import launch

    launch.serve(names or [], host, port, workers, device)


def build(
    names: Names = None,
    bentofile: Annotated[Path | None, typer.Option(help="In place of Heedful's own bentofile.yaml.")] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Install CUDA's libraries, and serve on a GPU.")] = False,
    as_json: Json = False,
) -> None:
    """Build a bento that holds the models, at today's versions, and no data."""
    from heedful.pipelines import package

    tag, folder, models = package.build(names or [], bentofile, gpu)
    if as_json:
        print(json.dumps({"tag": tag, "path": str(folder), "models": list(map(str, models))}))
    else:
        print(f"Built {tag} with {', '.join(map(str, models))}, in {folder}.")
        print(f"Serve it with `bentoml serve {tag}`, or make an image with `bentoml containerize {tag}`.")
