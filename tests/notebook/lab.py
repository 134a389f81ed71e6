"""A JupyterLab server on this machine, and a notebook of it in a browser."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.llvm_tools import need_any_clang
from tests.notebook.browsers import ROOT, until

NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its folder, and a notebook's address. It listens on this machine and calls no other."""
    need_any_clang()
    folder = tmp_path_factory.mktemp("lab")
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(folder / name) for name in names}
    environment |= {"PYTHONPATH": str(ROOT), "JUPYTER_TOKEN": secrets.token_hex()}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly"]
    # Its question about news would pop up over whatever a test is about to click.
    settings = folder / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')

    def about():
        assert process.poll() is None
        with suppress(StopIteration, ValueError):  # not yet written, or not in full
            return json.loads(next(folder.glob("*/jpserver-*.json")).read_text())

    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            found = until(about)
            place = f"http://127.0.0.1:{found['port']}/lab/tree"
            yield folder, lambda name: f"{place}/{name}?reset&token={found['token']}"
        finally:
            process.terminate()


class Lab:
    def __init__(self, browser, server):
        self.browser, (self.folder, self.address) = browser, server

    def open(self, name):
        self.browser.driver.get(self.address(name))
        status = f"return {NOTEBOOK}?.sessionContext?.session?.kernel?.status"
        until(lambda: self.browser.script(status), "idle")
        self.browser.expect("#jupyterlab-splash")
        self.browser.script("window.jupyterapp.shell.collapseLeft()")

    def command(self, name, **arguments):
        script = "return window.jupyterapp.commands.execute(...arguments).then(() => null)"
        self.browser.script(script, name, arguments)

    def ask(self, code):
        script = f"""const {{ kernel }} = {NOTEBOOK}.sessionContext.session;
            return kernel.requestExecute({{ code: "", user_expressions: {{ code: arguments[0] }} }})
                .done.then((reply) => reply.content.user_expressions.code.data["text/plain"])"""
        return self.browser.script(script, code)

    def state(self):
        """What a key that reached the notebook would change."""
        return self.browser.script(f"""const notebook = {NOTEBOOK}.content;
            return [notebook.mode, notebook.activeCellIndex, notebook.widgets.map(
                ({{ model }}) => [model.type, model.executionCount, model.sharedModel.source])]""")

    def run(self, name, cells):
        import nbformat

        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        self.open(name)
        self.browser.script("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        until(lambda: self.state()[2][len(cells) - 1][1])
        self.command("docmanager:save")

    def run_again(self, source):
        """In place of the last cell, whose output is cleared at once."""
        script = f"""const notebook = {NOTEBOOK}.content, cell = notebook.widgets.at(-1);
            cell.model.sharedModel.source = arguments[0];
            notebook.activeCellIndex = notebook.widgets.length - 1;"""
        self.browser.script(script, source)
        self.command("notebook:run-cell")
