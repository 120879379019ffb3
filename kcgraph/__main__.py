from kcgraph.cli.main import command

command()
