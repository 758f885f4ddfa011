"""The gateway's container in each example of deploy/, as Compose or Kubernetes would make it."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

DEPLOY = Path(__file__).parents[1] / "deploy"
NAMESPACE, TOKEN = "media", "the-token-of-the-example"
_UNITS = {"M": 1 << 20, "Mi": 1 << 20, "G": 1 << 30, "Gi": 1 << 30}


class Container(NamedTuple):
    env: dict[str, str]
    max_bytes: int
    writable: set[str]
    is_read_only: bool
    service: dict | None = None


def compose(file, variables):
    def filled(found):
        name, operator, rest = found.groups()
        return variables.get(name, rest) if operator == "-" else variables[name]

    services = yaml.safe_load(re.sub(r"\$\{(\w+):([-?])(.*?)\}", filled, file.read_text()))["services"]
    gateway = services.get("gateway") or services["gateway-1"]
    writable = {each.split(":")[1] for each in gateway["volumes"] if not each.endswith(":ro")}
    writable |= {each.split(":")[0] for each in gateway.get("tmpfs", ())}
    limit = _size(gateway["deploy"]["resources"]["limits"]["memory"])
    return Container(gateway["environment"], limit, writable, gateway["read_only"])


def kubernetes(file):
    objects = {each["kind"]: each for each in yaml.safe_load_all(file.read_text())}
    pod, env = objects["Deployment"]["spec"]["template"]["spec"], {}
    [gateway] = pod["containers"]
    for each in gateway["env"]:
        text = each.get("value") or (NAMESPACE if "fieldRef" in each["valueFrom"] else TOKEN)
        env[each["name"]] = re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], text)
    volumes = {each["name"] for each in pod["volumes"]}
    writable = {each["mountPath"] for each in gateway["volumeMounts"] if each["name"] in volumes}
    limit, security = _size(gateway["resources"]["limits"]["memory"]), gateway["securityContext"]
    return Container(env, limit, writable, security["readOnlyRootFilesystem"], objects["Service"])


def containers(server_url):
    """With what each example's first lines ask its user for."""
    several = {"TEAM_TOKEN": TOKEN, "AGENT_TOKEN": f"{TOKEN}-2", "SEARCH_TOKEN": "a-key", "FILES": "files"}
    return {
        "compose": compose(DEPLOY / "compose.yaml", {"SERVER_URL": server_url, "GATEWAY_TOKEN": TOKEN}),
        "several": compose(DEPLOY / "several/compose.yaml", several | {"SEARCH_URL": server_url}),
        "sidecar": kubernetes(DEPLOY / "kubernetes/sidecar.yaml"),
        "replicas": kubernetes(DEPLOY / "kubernetes/replicas.yaml"),
    }


def _size(text):
    number, unit = re.fullmatch(r"(\d+)(\w+)", text).groups()
    return int(number) * _UNITS[unit]
