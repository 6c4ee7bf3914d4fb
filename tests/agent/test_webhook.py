import base64

import pytest
from cryptography import x509

from multikueue.agent.settings import NAME, Settings, Webhook
from multikueue.agent.webhook.address import choose_address
from multikueue.host import certificates
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.kinds.builtin.apps import DEPLOYMENT
from multikueue.model.objects import labels_of
from multikueue.model.resources import JOB, LOCAL_QUEUE, MUTATING_WEBHOOKS, POD, SECRET
from tests.agent import builders
from tests.agent.tenant import refusal
from tests.agent.test_jobs import HELD, RELEASE
from tests.support.waiting import until

AUTHORITY = SECRET.path("multikueue-system", NAME)


async def dry_run(tenant, **options):
    job = builders.job("probe", **options)
    return await tenant.client.create(JOB.path(tenant.name), job, {"dryRun": "All"})


async def test_a_queued_job_has_no_pod_until_it_is_admitted(spare, guest):
    async def pods():
        return await guest.client.items(POD.path(guest.name))

    async with spare.agent():
        assert (await guest.submit("train"))["spec"]["suspend"]
        await guest.has(JOB, "train", "status", "ready", value=0)  # its controller has seen it
        assert await pods() == []

        await guest.queue(1)

        (pod,) = await until(pods)
        assert pod["spec"]["nodeSelector"] == {"accelerator": "h100"}


async def test_a_user_cannot_resume_a_job_that_waits(shared, tenant):
    await tenant.wait_in_line("train")
    resume = ("patch", "job/train", f"-n={tenant.name}", '-p={"spec": {"suspend": false}}')

    _, _, warning = await shared.kubectl.run(*resume)

    assert "stays suspended until its Workload is admitted" in warning
    assert (await tenant.get(JOB, "train"))["metadata"]["generation"] == 1


@pytest.mark.parametrize("queue", [None, "other"])
async def test_a_running_job_cannot_leave_its_queue(tenant, queue):
    await tenant.queue(1)
    await tenant.run("train")

    change = {"labels": {labels.QUEUE_NAME: queue}}
    assert "cannot change" in str(await refusal(tenant.edit(JOB, "train", metadata=change)))

    await tenant.edit(JOB, "train", metadata={"labels": {"any": "other"}})


async def test_a_job_without_a_queue_gets_the_default_one_while_that_runs(tenant):
    async def defaults_to(queue):
        return labels_of(await dry_run(tenant, queue=None)).get(labels.QUEUE_NAME) == queue

    outsider = await tenant.submit("outsider", queue=None)
    assert not outsider["spec"]["suspend"]

    await tenant.queue(1, "default")
    await until(lambda: defaults_to("default"))
    assert (await tenant.submit("train", queue=None))["spec"]["suspend"]
    await tenant.started("train")
    assert await tenant.get(JOB, "outsider") == outsider

    await tenant.edit(LOCAL_QUEUE, "default", spec={"stopPolicy": "Hold"})
    await until(lambda: defaults_to(None))


async def test_a_job_whose_template_alone_names_a_queue_waits_in_that_one(tenant):
    job = builders.job("train", queue=None, marks={"app": "train"})
    job["spec"]["template"]["metadata"] = {"labels": {labels.QUEUE_NAME: "main"}}
    assert (await tenant.client.create(JOB.path(tenant.name), job))["spec"]["suspend"]
    await tenant.queue(1)
    await tenant.started("train")


async def test_a_deployments_pods_lose_the_labels_that_it_loses(tenant):
    own, kept, limit = {"app": "web"}, {labels.QUEUE_NAME: "main"}, {labels.MAX_EXEC_TIME: "60"}
    pod = {"metadata": {"labels": own}, "spec": {"containers": [{"name": "c", "image": "web"}]}}
    spec = {"selector": {"matchLabels": own}, "template": pod}
    metadata = {"name": "web", "labels": kept | limit}
    await tenant.add(DEPLOYMENT.resource, "web", spec, metadata=metadata)

    for dropped, left in ((limit, own | kept), (kept, own)):
        change = {"labels": dict.fromkeys(dropped)}
        edited = await tenant.edit(DEPLOYMENT.resource, "web", metadata=change)
        assert labels_of(edited["spec"]["template"]) == left


async def test_a_stopped_agent_refuses_only_jobs_that_would_run_past_their_queue(spare, guest):
    async with spare.agent():
        await guest.queue(1)

    await guest.submit("outsider", queue=None)
    await guest.submit("copy", **HELD)
    await guest.edit(JOB, "copy", metadata=RELEASE)
    await guest.submit("suspended", suspend=True)
    assert "multikueue.dev" in str(await refusal(guest.submit("eager")))


async def test_without_the_webhook_a_job_that_is_not_admitted_is_suspended_again(spare, guest):
    async with spare.agent(webhook={"enabled": False}):
        assert not (await until(lambda: guest.submit("train")))["spec"]["suspend"]
        await guest.shows("train", "QuotaReserved", False)
        assert await guest.is_suspended("train")

        await guest.edit(JOB, "train", spec={"suspend": False})
        await guest.stopped("train")

        await guest.queue(1)
        job = await guest.started("train")
        assert job["spec"]["template"]["spec"]["nodeSelector"] == {"accelerator": "h100"}


async def test_an_authority_near_its_end_is_replaced_and_still_trusted(
    spare, guest, tmp_path, monkeypatch
):
    monkeypatch.setattr(certificates, "_AUTHORITY_LIFE", certificates._CLOCK_SKEW)
    old = certificates.Authority(tmp_path).pem
    files = {
        n: base64.b64encode((tmp_path / n).read_bytes()).decode() for n in ("ca.crt", "ca.key")
    }

    async def trusted_with_the_old():
        hooks = (await guest.client.get(MUTATING_WEBHOOKS.path(name=NAME)))["webhooks"]
        bundle = base64.b64decode(hooks[0]["clientConfig"]["caBundle"])
        return old in bundle and x509.load_pem_x509_certificates(bundle)

    async with spare.agent():
        await guest.client.patch(AUTHORITY, {"data": files})

        new, previous = await until(trusted_with_the_old)

        assert new.not_valid_after_utc > previous.not_valid_after_utc
        assert (await until(lambda: dry_run(guest)))["spec"]["suspend"]


@pytest.mark.parametrize(
    ("server", "host", "bind", "target"),
    [
        ("https://127.0.0.1:6443", None, "127.0.0.1", {"url": "https://127.0.0.1:1/"}),
        ("https://localhost:6443", None, "127.0.0.1", {"url": "https://127.0.0.1:1/"}),
        ("https://api.example", "fd00::7", None, {"url": "https://[fd00::7]:1/"}),
        (
            "https://10.96.0.1:443",
            None,
            None,
            {"service": {"namespace": "multikueue-system", "name": NAME}},
        ),
    ],
)
def test_the_webhook_listens_no_wider_than_the_api_server_needs(server, host, bind, target):
    address = choose_address(Settings(webhook=Webhook(host=host)), server, "10.96.0.1")
    assert (address.bind, address.client_config(1)) == (bind, target)


def test_a_remote_api_server_needs_the_webhooks_address():
    with pytest.raises(Problem, match=r"set webhook\.host"):
        choose_address(Settings(), "https://api.example", None)
