"""NO_PROXY, as people write it. No connection is made."""

import os
import random

import pytest

from mcp_media_gateway.system.proxies import proxy_for

PROXY = "http://127.0.0.1:3128"
OTHERS = ["other.test", "*.other.test", "[::2]", "::2", "192.0.2.0/24", "[", "a:b:c", ":", ".", "x:99999999"]


@pytest.mark.parametrize(
    ("rule", "exempt", "proxied"),
    [
        ("*.corp.example", "a.b.corp.example", "notcorp.example"),
        (".corp.example", "a.corp.example", "corp.example.test"),
        ("Corp.Example", "CORP.example.", "notcorp.example"),
        ("corp.example:8443", "a.corp.example:8443", "corp.example"),
        ("corp.example:443", "corp.example", "corp.example:8443"),
        ("[::1]", "[::1]:8000", "[::11]"),
        ("::1", "[0:0::1]", "[1::1]"),
        ("[::1]:8000", "[::1]:8000", "[::1]:8001"),
        ("[2001:db8::]/32", "[2001:db8::5]", "[2001:db9::5]"),
        ("127.0.0.0/8", "127.9.9.9", "198.51.100.1"),
        ("198.51.*", "198.51.100.1", "203.0.113.1"),
    ],
)
def test_a_rule_holds_wherever_it_stands_in_a_list(monkeypatch, rule, exempt, proxied):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", PROXY.removeprefix("http://"))
    chance = random.Random(rule)
    for _ in range(30):
        rules = [rule, *chance.sample(OTHERS, chance.randint(0, 4))]
        chance.shuffle(rules)
        monkeypatch.setenv("NO_PROXY", chance.choice([",", ", ", " ", " , ", ";", "\t"]).join(rules))
        assert [proxy_for(f"https://{host}/mcp") for host in (exempt, proxied)] == [None, PROXY]
