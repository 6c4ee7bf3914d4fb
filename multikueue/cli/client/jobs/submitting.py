"""`multikueue submit`"""

import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, nullcontext, suppress
from pathlib import Path

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.receipts import Receipt
from multikueue.cli.client.jobs.refusals import Refusals
from multikueue.cli.client.jobs.submissions import Answer, Create, Submission, address, hub_is_away
from multikueue.cli.client.progress import MANY, progress, progress_bar
from multikueue.cli.formats import Format
from multikueue.kube.client import KubeClient
from multikueue.kube.files.manifests import STDIN, Manifest, read_manifests
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, controller_of, key_of
from multikueue.model.text import printable

_SMALL_BYTES = 100_000
_STRICT = {"fieldValidation": "Strict"}
_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}


def read(files: Sequence[str]) -> list[Manifest]:
    terminal.show_warnings()
    is_typed = STDIN in files
    is_brief = len(files) <= MANY and all(map(_is_small, files))
    with nullcontext() if is_typed or is_brief else progress("Reading"):
        manifests = read_manifests(files)
    if not manifests:
        raise Problem(f"there is nothing to submit in {', '.join(files)}")
    return manifests


def _is_small(file: str) -> bool:
    with suppress(OSError):  # reading it will say why
        return Path(file).is_file() and Path(file).stat().st_size < _SMALL_BYTES
    return True


def is_long(manifests: list[Manifest], wait: bool) -> bool:
    """Only then does `submit` need an event loop."""
    return wait or len(manifests) > MANY


async def submit(hub: Hub, manifests: list[Manifest], wait: bool, output: Format) -> bool:
    if is_long(manifests, wait):
        await hub.expect_many_requests()
    submissions = await address(hub, manifests)
    jobs = [submission for submission in submissions if submission.is_job]
    sender = _Sender(hub, output)
    try:
        for submission in submissions[: len(submissions) - len(jobs)]:
            await sender.send_setting(submission)
        if not wait:
            return len(await sender.send_jobs(jobs)) == len(jobs)
        from multikueue.cli.client.jobs.waiting import watching

        async with watching(hub, [job.job_key for job in jobs], output) as waiter:
            queued = await sender.send_jobs(jobs)
            completed = await waiter.wait_for(list({r.uid: r for r in queued}.values()))
        return completed and len(queued) == len(jobs)
    finally:
        if output is Format.JSON:
            terminal.show_json({"items": sender.receipts, "refused": sender.refusals.all})


class _Sender:
    def __init__(self, hub: Hub, output: Format) -> None:
        self.receipts: list[Receipt] = []
        self.refusals = Refusals()
        self._hub, self._output = hub, output
        self._warned: set[str] = set()

    async def send_setting(self, submission: Submission) -> None:
        """Anything but a job. The jobs may depend on it, so a refusal stops them all."""
        client = self._hub.client
        try:
            if isinstance(answer := await self._create(submission), dict):
                self._acknowledge(answer, "Created")
            elif isinstance(answer, ApiError) and answer.reason == "AlreadyExists":
                self._acknowledge(await _existing_twin(client, submission), "Unchanged")
            else:
                raise answer
        except Problem as problem:
            raise Problem(f"{submission.place}: {problem}; no job was sent") from None

    async def send_jobs(self, jobs: list[Submission]) -> list[Receipt]:
        """Those that the hub took. It complains of the others."""
        queued, answered, is_sweep = [], 0, len(jobs) > MANY
        try:
            with progress_bar("Submitting", len(jobs)) as advance:
                async with aclosing(_answers(self._create, jobs)) as answers:
                    async for job, answer in answers:
                        advance()
                        answered += 1
                        if isinstance(answer, dict):
                            queued.append(self._acknowledge(answer, "Submitted", quietly=is_sweep))
                        else:
                            self.refusals.add(job, answer)
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C, which in an event loop is a cancellation
                doubt = "`multikueue get` will show whether the next few were stored"
                terminal.note(f"Interrupted after {answered} of {len(jobs)} jobs; {doubt}.")
            raise
        finally:
            self.refusals.sum_up()
        if is_sweep and self._output is Format.TEXT:
            terminal.say(f"{len(queued)} of {len(jobs)} jobs submitted")
        if unsent := len(jobs) - answered:
            raise Problem(f"the last {unsent} of {len(jobs)} jobs were not sent; submit them again")
        return queued

    async def _create(self, submission: Submission) -> Answer:
        # OpenTelemetry's convention for handing a trace to a child process.
        traceparent = os.environ.get("TRACEPARENT", "").strip()
        headers = {"traceparent": printable(traceparent)} if traceparent else None
        client, path = self._hub.client, submission.resource.path(submission.key[0])
        try:
            obj, warnings = await client.create_with_warnings(
                path, submission.obj, _STRICT, headers
            )
        except Problem as problem:
            return problem
        for warning in warnings:
            if warning not in self._warned:  # once for a whole sweep
                self._warned.add(warning)
                terminal.note(f"warning: {submission.place}: {warning}")
        return obj

    def _acknowledge(self, obj: Object, state: str, *, quietly: bool = False) -> Receipt:
        """Returns the receipt of its job, which for a pod is its group."""
        receipt = Receipt(obj["kind"], *key_of(obj), obj["metadata"]["uid"], state)
        self.receipts.append(receipt)
        if self._output is Format.TEXT and not quietly:
            terminal.show([terminal.line(f"{receipt.title(self._hub)} {state.lower()}")])
        if group := controller_of(obj):
            return Receipt(group["kind"], receipt.namespace, group["name"], group["uid"], state)
        return receipt


async def _answers(
    create: Create, jobs: list[Submission]
) -> AsyncGenerator[tuple[Submission, Answer], None]:
    """The hub lines jobs up as they arrive. The first go singly, which keeps their order."""
    for job in jobs[:MANY]:
        yield job, (answer := await create(job))
        if hub_is_away(answer):
            return
    if rest := jobs[MANY:]:
        from multikueue.cli.client.jobs import pipelining

        async with aclosing(pipelining.answers(create, rest)) as answers:
            async for each in answers:
                yield each


async def _existing_twin(client: KubeClient, submission: Submission) -> Object:
    """The stored object, if the manifest would change nothing in it. The hub knows the defaults."""
    path, given = submission.resource.path(*submission.key), submission.obj["metadata"]
    marks = {name: given[name] for name in ("labels", "annotations") if given.get(name)}
    patch, headers = submission.obj | {"metadata": marks}, _MERGE_PATCH
    stored = await client.get(path)
    patched = await client.request("PATCH", path, patch, {"dryRun": "All"}, headers=headers)
    if patched["metadata"]["generation"] != stored["metadata"]["generation"] or any(
        patched["metadata"].get(name) != stored["metadata"].get(name) for name in marks
    ):
        what = f"{submission.resource.kind} {submission.key[1]}"
        raise Problem(f"{what} exists and differs, so change it with `kubectl apply`")
    return stored
