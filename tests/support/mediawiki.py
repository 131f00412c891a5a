"""A real, throw-away MediaWiki on loopback.

Tests import the `wiki` fixture. To try `examples/wiki`, run `python tests/support/mediawiki.py`.
Needs PHP with SQLite and MediaWiki: on Debian, `apt-get install mediawiki php-cli php-sqlite3`.
Set MEDIAWIKI_HOME for a copy that is not in /usr/share/mediawiki.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

HOME = Path(os.environ.get("MEDIAWIKI_HOME", "/usr/share/mediawiki"))
SKINS = ("Vector", "Timeless", "MonoBook", "MinervaNeue")
USERNAME, PASSWORD = "Keeper", "only-on-loopback & ünguessable"

NUMBERED = [f"Monster {number:03}" for number in range(1, 61)]
AWKWARD = ["Æsir's Hound", "鵺", "Troll/Cave", "Fire & Ice?", "C++ Golem"]
DRAGONS = ["Ash Dragon", "Frost Dragon"]
MONSTERS = NUMBERED + AWKWARD  # the articles in Category:Monsters itself

# Read on every request, so a test can change the wiki while it runs.
LOCAL_SETTINGS = """
$wgServer = 'http://127.0.0.1:' . ( $_SERVER['SERVER_PORT'] ?? 80 );
$wgCacheDirectory = $wgTmpDirectory = $wgUploadDirectory = __DIR__ . '/scratch';
$wgPingback = $wgUseInstantCommons = $wgEnableEmail = $wgPasswordAttemptThrottle = false;
$wgJobRunRate = 0;
$wgLocalisationCacheConf['store'] = 'array';
if ( PHP_SAPI === 'cli-server' ) {
    $asked = [ 'path' => $_SERVER['SCRIPT_NAME'], 'method' => $_SERVER['REQUEST_METHOD'],
        'length' => strlen( $_SERVER['REQUEST_URI'] ), 'parameters' => (object)( $_GET + $_POST ) ];
    file_put_contents( __DIR__ . '/requests.jsonl', json_encode( $asked ) . "\\n", FILE_APPEND );
    eval( file_get_contents( __DIR__ . '/overrides' ) );
}
"""


def _monster(name, level, category):
    return (
        f"{{{{Infobox monster\n| name = {name}\n| level = {level}\n"
        f"| habitat = [[Marsh|marshes]]<ref>A field guide</ref> <!-- check this -->\n}}}}\n"
        f"'''{name}''' is a monster of level {level}.\n\n== Habits ==\nIt keeps to the [[Marsh]].\n\n"
        f"[[Category:{category}]]"
    )


PAGES = {
    "Template:Infobox monster": (
        '<table class="infobox"><tr><th>Name</th><td>{{{name}}}</td></tr>'
        "<tr><th>Level</th><td>{{{level}}}</td></tr></table>"
    ),
    "Template:Beast": "#REDIRECT [[Template:Infobox monster]]",
    **{name: _monster(name, level, "Monsters") for level, name in enumerate(MONSTERS, start=1)},
    **{name: _monster(name, 90, "Dragons") for name in DRAGONS},
    "First Wyrm": "{{beast|name=First Wyrm|level=99}}[[Category:Elder dragons]][[Category:Dragons]]",
    "Last Wyrm": _monster("Last Wyrm", 98, "Elder dragons"),
    "Marsh": "A wet place. [[Category:Never described]]",
    "Blank": "",
    "Help:Hunting": "Go in pairs. [[Category:Monsters]]",
    # Monsters > Dragons > Elder dragons > Monsters is a cycle.
    "Category:Monsters": "[[Category:Elder dragons]]",
    "Category:Dragons": "[[Category:Monsters]]",
    "Category:Elder dragons": "[[Category:Dragons]]",
    "Category:Vacant": "Nothing is filed here.",
    "Drake": "#REDIRECT [[Ash Dragon]]",
    "Old Drake": "#REDIRECT [[Drake]]",
    "Dead end": "#REDIRECT [[Never written]]",
    "Chicken": "#REDIRECT [[Egg]]",
    "Egg": "#REDIRECT [[Chicken]]",
}


@dataclass(frozen=True)
class Wiki:
    url: str
    folder: Path

    @property
    def api_url(self):
        return f"{self.url}/api.php"

    def page_url(self, title, skin=None):
        """The rendered page, in the wiki's default skin or in one of `SKINS`."""
        address = f"{self.url}/index.php?title={quote(title.replace(' ', '_'), safe='')}"
        return f"{address}&useskin={_skin_key(skin)}" if skin else address

    @contextmanager
    def configured(self, php):
        """Add lines to LocalSettings.php for a while."""
        overrides = self.folder / "overrides"
        before = overrides.read_text()
        overrides.write_text(f"{before}\n{php}")
        try:
            yield
        finally:
            overrides.write_text(before)

    def skin(self, name):
        """Serve the same URLs in another of `SKINS` for a while."""
        return self.configured(f"$wgDefaultSkin = '{_skin_key(name)}';")

    def private(self):
        return self.configured("$wgGroupPermissions['*']['read'] = false;")

    def lagged(self, requests):
        """Report a lagging database to the next `requests` that send `maxlag`."""
        counter = self.folder / "lag"
        counter.write_text(str(requests))
        return self.configured(
            f"""$wgHooks['ApiMaxLagInfo'][] = static function ( &$info ) {{
                $left = (int)file_get_contents( '{counter}' );
                file_put_contents( '{counter}', $left - 1 );
                $info['lag'] = $left > 0 ? 60 : 0;
            }};"""
        )

    def take_requests(self):
        """What has been asked since the last call: `path`, `method`, `length` (of the URL), `parameters`."""
        log = self.folder / "requests.jsonl"
        lines = log.read_text().splitlines()
        log.write_text("")
        return [json.loads(line) for line in lines]


def _skin_key(name):
    return name.lower().removesuffix("neue")


def why_unavailable():
    if not shutil.which("php"):
        return "PHP is not installed (apt-get install php-cli php-sqlite3)"
    if not (HOME / "api.php").exists():
        return f"MediaWiki is not in {HOME} (apt-get install mediawiki, or set MEDIAWIKI_HOME)"
    if "pdo_sqlite" not in subprocess.run(["php", "-m"], capture_output=True, text=True).stdout:
        return "PHP has no SQLite driver (apt-get install php-sqlite3)"
    return None


@contextmanager
def serve_wiki(pages=PAGES, port=0):
    """Install a wiki that holds `pages` (title: wikitext), serve it, and remove every trace afterwards."""
    # The installer syncs its database hundreds of times, which is slow on a busy disk.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="ripper-wiki-", dir=memory) as name:
        folder = Path(name)
        environment = {**os.environ, "MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
        _install(folder, environment, pages)
        log = folder / "server.log"
        command = ["php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", HOME]
        with log.open("wb") as output:
            server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            yield Wiki(_address(server, log), folder)
        finally:
            server.kill()
            server.wait()


def _install(folder, environment, pages):
    def maintain(script, *arguments):
        command = ["php", HOME / "maintenance" / script, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"MediaWiki's {script} failed:\n{done.stdout}{done.stderr}")

    (folder / "scratch").mkdir()
    (folder / "overrides").touch()
    (folder / "requests.jsonl").touch()
    maintain(
        "install.php",
        *("--dbtype=sqlite", f"--dbpath={folder / 'data'}", f"--confpath={folder}", "--scriptpath="),
        *("--server=http://127.0.0.1", f"--skins={','.join(SKINS)}", f"--pass={PASSWORD}"),
        *("Bestiary", USERNAME),
    )
    with (folder / "LocalSettings.php").open("a") as settings:
        settings.write(LOCAL_SETTINGS)
    _dump(pages).write(folder / "dump.xml", encoding="utf-8")
    maintain("importDump.php", "--quiet", folder / "dump.xml")


def _dump(pages):
    root = ElementTree.Element("mediawiki", xmlns="http://www.mediawiki.org/xml/export-0.11/", version="0.11")
    for title, wikitext in pages.items():
        page = ElementTree.SubElement(root, "page")
        ElementTree.SubElement(page, "title").text = title
        revision = ElementTree.SubElement(page, "revision")
        ElementTree.SubElement(revision, "timestamp").text = "2025-06-01T12:00:00Z"
        ElementTree.SubElement(ElementTree.SubElement(revision, "contributor"), "username").text = USERNAME
        ElementTree.SubElement(revision, "text").text = wikitext
    return ElementTree.ElementTree(root)


def _address(server, log):
    """PHP names the port that it took once it is listening."""
    while server.poll() is None:
        if started := re.search(r"\((http://127\.0\.0\.1:\d+)\) started", log.read_text()):
            return started[1]
        time.sleep(0.02)
    raise RuntimeError(f"PHP's server did not start:\n{log.read_text()}")


_RUNNING = pytest.StashKey()


@pytest.fixture(scope="session")
def wiki(pytestconfig):
    # Each module that imports a fixture gets a copy of it; the stash lets the copies share one wiki.
    if reason := why_unavailable():
        pytest.skip(reason)
    if _RUNNING in pytestconfig.stash:
        yield pytestconfig.stash[_RUNNING]
        return
    with serve_wiki() as running:
        pytestconfig.stash[_RUNNING] = running
        yield running
        del pytestconfig.stash[_RUNNING]


def main():
    parser = argparse.ArgumentParser(description="Serve a throw-away MediaWiki until Ctrl-C.")
    parser.add_argument("--port", type=int, default=8089)
    port = parser.parse_args().port
    if reason := why_unavailable():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve_wiki(port=port) as running:
        print(f"The wiki's API is at {running.api_url}. Ctrl-C removes it.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
