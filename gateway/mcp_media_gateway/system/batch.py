"""The command line that starts a Windows batch file, such as `npx.cmd`, with its arguments intact.

cmd.exe reads them twice: on its own command line, and where the script says %*. Quotes shield all but % and
line breaks. An argument with those travels in a variable that only the script's last step expands.
"""

import re
from collections.abc import Sequence

_PLAIN = re.compile(r"[\w#$*+./:?@\\-]+")
_UNQUOTABLE = re.compile(r"[%\r\n]")
# Late expansion would change what such a script means, or it turns that off.
_BREAKS_WITH_LATE_EXPANSION = re.compile(r"(?i)!|DisableDelayedExpansion")


def is_batch_file(program: str) -> bool:
    return program.lower().endswith((".cmd", ".bat"))


def command_line(script: str, source: str, args: Sequence[str]) -> tuple[str, dict[str, str]]:
    """cmd.exe's own arguments, and the variables that they need. `source` is the script's text."""
    is_late = any(map(_UNQUOTABLE.search, args)) and not (
        _BREAKS_WITH_LATE_EXPANSION.search(script + source) or "^" in script
    )
    words, variables = [_without_percent(_quoted(script))], {}
    for number, arg in enumerate(args, 1):
        if _PLAIN.fullmatch(arg):
            words.append(arg)
        elif is_late:
            variables[name := f"MCP_GATEWAY_ARGUMENT_{number}"] = _quoted(arg)
            words.append(f"^^!{name}^^!")
        elif "\n" in arg or "\r" in arg:
            raise OSError(0, "a line break in an argument cannot reach this batch file", script)
        else:
            words.append(_without_percent(_quoted(arg)))
    return f'/d /e:on /v:{"on" if is_late else "off"} /s /c "{" ".join(words)}"', variables


def _quoted(word: str) -> str:
    """Quote a word for the C runtime. A quote is doubled, since cmd.exe ignores a backslash before it."""
    return '"' + re.sub(r'(\\*)("|\Z)', lambda match: match[1] * 2 + match[2] * 2, word) + '"'


def _without_percent(word: str) -> str:
    """Put an empty slice of a variable behind each %, so that no two of them enclose a name."""
    return word.replace("%", "%%cd:~,%")
