"""Where each command is. Only the one that runs is imported, unless help lists them all."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from multikueue.cli.help_pages import Command

_BY_HEADING = {
    "Jobs": {
        "submit": "job_commands.submit",
        "get": "job_commands.get",
        "logs": "job_commands.logs",
        "cancel": "job_commands.cancel",
        "retry": "job_commands.retry",
        "reprioritize": "job_commands.reprioritize",
        "explain": "job_commands.explain",
        "trace": "job_commands.trace",
        "exec": "pod_commands.execute",
        "port-forward": "pod_commands.port_forward",
    },
    "The fleet": {
        "tree": "fleet_commands.tree",
        "top": "fleet_commands.top",
        "dashboard": "dashboard.dashboard",
        "cluster": "cluster_commands.cluster",
    },
    "Try it": {
        "demo": "demo.demo",
        "sandbox": "sandbox.sandbox",
        "drill": "drill.drill",
        "bench": "bench.command.bench",
        "simulate": "simulate.simulate",
    },
    "Run it": {
        "hub": "hub.hub",
        "agent": "agent.agent",
        "backup": "backup.backup",
        "restore": "backup.restore",
        "migrate": "migrate.commands.migrate",
        "token": "token_commands.token",
    },
}
_HEADINGS = {name: heading for heading, names in _BY_HEADING.items() for name in names}


class CommandTable(Mapping[str, Command]):
    def __getitem__(self, name: str) -> Command:
        heading = _HEADINGS[name]
        module, _, attribute = _BY_HEADING[heading][name].rpartition(".")
        command: Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        command.heading = heading
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_HEADINGS)

    def __len__(self) -> int:
        return len(_HEADINGS)
