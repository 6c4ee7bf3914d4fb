"""What a pod's spec needs to name things, and the things."""

from multikueue.model.resources import CONFIG_MAP


def mounting(*names, optional=False):
    sources = ({"name": name, "optional": optional} for name in names)
    return {"volumes": [{"name": each["name"], "configMap": each} for each in sources]}


def claiming(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def with_secret(name):
    return {"volumes": [{"name": "secret", "secret": {"secretName": name}}]}


def config_map(name, text, namespace="team"):
    return CONFIG_MAP.manifest(name, namespace, data={"text": text})
