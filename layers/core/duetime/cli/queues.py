import typer

from duetime.cli import options, output, views

app = typer.Typer(help="See the queues and their backlogs.", no_args_is_help=True)


@app.command("list")
def list_(json: options.Json = False, url: options.Url = None) -> None:
    """List the queues, with roughly how many jobs wait in each."""
    with options.connect(url) as client:
        views.print_list(client.list_queues(), views.QUEUES, "queues", json=json)


@app.command()
def show(queue: options.QueueName, json: options.Json = False, url: options.Url = None) -> None:
    """Show a queue."""
    with options.connect(url) as client:
        found = client.get_queue(queue)
    if json:
        output.print_json(found.raw)
    else:
        views.print_queue(found)
