"""Empty settings do not weaken access control, and secrets stay out of Git and away from other users."""

import stat
import subprocess
from pathlib import Path

import pytest
from support import Account, config_flags, failed_start, new_key

from harness import lazulite, running, serve


def list_untracked_files(repository: Path) -> list[str]:
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    command = ["git", "-C", str(repository), "ls-files", "--others", "--exclude-standard"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def get_mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("environment", "expected_name"),
    [
        *(({"AZURITE_ACCOUNTS": value}, "AZURITE_ACCOUNTS") for value in ["", " \n", " ; ", "mine:", "mine:=", ":"]),
        ({"LAZULITE_CONSOLE_TOKEN": ""}, "LAZULITE_CONSOLE_TOKEN"),
        ({"LAZULITE_CONSOLE_TOKEN": " " * 20}, "LAZULITE_CONSOLE_TOKEN"),
        ({"LAZULITE_DATABASE": "", "LAZULITE_BLOB_STORE": ""}, "LAZULITE_DATABASE"),
    ],
)
def test_start_with_blank_variable_fails_and_names_it(
    tmp_path: Path, environment: dict[str, str], expected_name: str
) -> None:
    assert expected_name in failed_start(serve(), tmp_path, environment)


@pytest.mark.parametrize("flag", ["--location", "--config", "--cert", "--debug"])
def test_start_with_empty_path_fails_and_names_the_flag(tmp_path: Path, flag: str) -> None:
    assert flag in failed_start([*serve(), flag, ""], tmp_path)


@pytest.mark.parametrize("text", ["", "[accounts]"])
def test_start_with_no_account_in_config_fails(tmp_path: Path, text: str) -> None:
    assert "lazulite.toml declares no account" in failed_start([*serve(), *config_flags(tmp_path, text)], tmp_path)


def test_start_with_accounts_only_in_the_variable_serves_them(tmp_path: Path) -> None:
    key = new_key()
    with running([*serve(), *config_flags(tmp_path, "")], env={"AZURITE_ACCOUNTS": f"mine:{key}"}) as server:
        assert Account(server, "mine", key).names("blob") == []


@pytest.mark.parametrize(
    ("text", "expected_key"),
    [('readers = [""]', "readers"), ('[bearer]\nissuer = ""\naudience = "a"\njwks = "jwks.json"', "issuer")],
)
def test_start_with_blank_bearer_setting_fails(tmp_path: Path, text: str, expected_key: str) -> None:
    flags = config_flags(tmp_path, f'[accounts.mine]\nkeys = ["{new_key()}"]\n{text}')
    assert f"`{expected_key}`" in failed_start([*serve(), *flags], tmp_path)


@pytest.mark.parametrize("flags", [[], ["--tls"], ["--tls", "--in-memory-persistence"]])
def test_data_directory_is_private_and_ignored_by_git(flags: list[str]) -> None:
    with running([*serve(), *flags]) as server:
        assert list_untracked_files(server.folder) == ["stderr", "stdout"]
        assert get_mode(server.folder / "lazulite-data") == 0o700


def test_existing_data_directory_gets_a_gitignore(tmp_path: Path) -> None:
    command = [*serve(), "--location", str(tmp_path)]
    with running(command):
        (tmp_path / "lazulite-data/.gitignore").unlink()
    with running(command):
        assert list_untracked_files(tmp_path) == []
        assert get_mode(tmp_path / "lazulite-data/console-token") == 0o600


def test_archive_is_private_and_restored_directory_is_ignored_by_git(tmp_path: Path) -> None:
    archive = tmp_path / "archive.lazulite"
    with running(serve()) as server:
        subprocess.run([lazulite(), "backup", archive, "--location", server.folder], check=True)
    subprocess.run([lazulite(), "restore", archive, "--location", tmp_path / "restored"], check=True)
    assert get_mode(archive) == 0o600
    assert list_untracked_files(tmp_path / "restored") == []
