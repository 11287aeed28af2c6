"""Duetime with a Lambda worker. Deploy it with: npx aws-cdk deploy --app "python3 examples/lambda_stack.py" """

from pathlib import Path

from aws_cdk import App, CfnOutput, Duration, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs

from duetime_infra import Duetime


class Reminders(Stack):
    def __init__(self, app: App, *, python: str = "3.14", arch: str = "arm64") -> None:
        super().__init__(app, "Reminders")
        self.jobs = Duetime(self, "Jobs", queues=["emails"], python=python, arch=arch)

        log_group = logs.LogGroup(self, "WorkerLogs", retention=logs.RetentionDays.ONE_MONTH)
        self.worker = lambda_.Function(
            self,
            "Worker",
            # Only your own code. Duetime and its libraries come in a layer.
            code=lambda_.Code.from_asset(
                str(Path(__file__).parent), exclude=["*", "!lambda_worker.py", "!reminders.py"]
            ),
            handler="lambda_worker.handler",
            runtime=lambda_.Runtime(f"python{python}", lambda_.RuntimeFamily.PYTHON),
            architecture=lambda_.Architecture.custom(arch),
            timeout=Duration.minutes(1),
            memory_size=512,
            # The default role works too, but it may write to every log group, which cdk-nag reports.
            role=iam.Role(self, "WorkerRole", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com")),
            log_group=log_group,
        )
        log_group.grant_write(self.worker)

        self.jobs.add_worker(self.worker, "emails")
        CfnOutput(self, "ApiUrl", value=self.jobs.api_url)


if __name__ == "__main__":
    app = App()
    Reminders(app)
    app.synth()
