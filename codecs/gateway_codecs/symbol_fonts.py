# ruff: noqa: RUF001
"""What the codes of symbol fonts stand for. In any other font they would read as unrelated letters."""


def _run(first: int, signs: str) -> dict[str, str]:
    return {chr(code): sign for code, sign in enumerate(signs, first)}


SIGNS = {
    "symbol": {
        **_run(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?"),
        **_run(0x40, "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"),
        **_run(0x60, "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
        **_run(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵"),
        **_run(0xC0, "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
        **_run(0xE0, "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪"),
        **_run(0xF1, "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"),
    },
    # Of these, only the signs whose loss would change a meaning.
    "wingdings": dict(zip("oq\xa8x\xfd\xfe\xfb\xfc\xdf\xe0\xe8", "☐☐☐☒☒☑✗✓←→→", strict=True)),
    "wingdings 2": dict(zip("\xa3OPQRST", "☐✗✓☒☑☒☒", strict=True)),
    "wingdings 3": {},
    "webdings": {},
    "mt extra": {},
}


def sign(font: str, code: int) -> str | None:
    """The sign, if it is known. Windows also gives these fonts' codes from U+F000 on."""
    return SIGNS.get(font.casefold(), {}).get(chr(code - 0xF000 if code >= 0xF000 else code))
