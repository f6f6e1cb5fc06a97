"""A command's --help: its options under headings, and an example at the end."""

from typing import Any

from typer.core import TyperCommand

from graphward.cli.options import HEADINGS, flags_in


def _method_names(kinds: tuple[str, ...]) -> str:
    from graphward.core import registry

    return ", ".join(name for kind in kinds for name in registry.entries(kind))


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        flags = flags_in(self.callback)
        rows: dict[str, list[tuple[str, str]]] = {heading: [] for heading in HEADINGS}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                spelling, text = record
                flag = flags.get(parameter.name or "")
                if flag and flag.methods:
                    # Looked up only now, since it takes a search of the installed packages.
                    listed = f"{flag.help} Choose from: {_method_names(flag.methods)}."
                    text = text.replace(flag.help, listed, 1)
                rows[flag.heading if flag else HEADINGS[-1]].append((spelling, text))
        for heading, listed_rows in rows.items():
            if listed_rows:
                with formatter.section(heading):
                    formatter.write_dl(listed_rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        # On one line, however long, so that it can be pasted.
        formatter.write(f"\nExample:\n  {self.epilog}\n")
