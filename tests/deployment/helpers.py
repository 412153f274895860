import json

from click.testing import CliRunner

from kiang.cli import main


def run_kiang(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    result = run_kiang(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout.splitlines()[-1])


def refusal(*arguments):
    result = run_kiang(*arguments)
    assert result.exit_code != 0, result.output
    return result.stderr
