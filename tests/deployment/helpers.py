import json

from tests.command import run_here


def run_kiang(*arguments):
    return run_here(*arguments)


def succeed(*arguments):
    result = run_kiang(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout.splitlines()[-1])


def refusal(*arguments):
    result = run_kiang(*arguments)
    assert result.exit_code != 0, result.output
    return result.stderr
