import subprocess
import sys

from heedful.tasks.registry import TASKS


def test_a_model_is_loaded_without_other_tasks_or_models():
    script = "import sys, heedful.pipelines.training.train as t; t.model_named('sasrec'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [task for task in TASKS if f"heedful.tasks.{task}" in modules] == ["recommendations"]
    assert "heedful.models.acf" not in modules
    assert "torch_geometric" not in modules


def test_the_registry_and_the_services_supervisor_do_not_import_torch():
    script = "import os, sys; os.environ['HEEDFUL_SUPERVISOR_PID'] = str(os.getpid())\n"
    script += (
        "import heedful.service.app, heedful.service.launch, heedful.pipelines.registry.store; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"torch", "matplotlib", "scipy.stats"}.isdisjoint(modules)
