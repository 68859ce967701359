"""Hides the values that differ between two runs of one executable."""

import re

JSON_MEASUREMENT = re.compile(r'("(?:seconds|tool_seconds|sandbox_seconds|tool_peak_bytes)": ?)[-+.e\d]+')
# A scorecard's rows of measurements, as text, Markdown or HTML.
MEASUREMENT_ROW = re.compile(
    r"(?:^|(?<=\| )|(?<=>))(seconds|of them in the tool|of them in its sandbox|tool(?:'|&#39;)s peak MiB)"
    r"((?:[ |.\d-]|</?(?:td|th|span)[^>]*>)+)",
    re.MULTILINE,
)
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?")
# The list of modules is ordered by upload time, so its cursor is a time in milliseconds and a module's id.
CURSOR_TIME = re.compile(r"\b\d{13}(?=\.[0-9a-f]{64})")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The dashboard calls a build without a commit by the last twelve digits of its id.
ID_OR_ITS_END = re.compile(rf"{UUID.pattern}|\b[0-9a-f]{{12}}\b")


def mask_measurements(text: str) -> str:
    """Hides how long a backend took, and how much memory its tool used."""

    def mask_row(row: re.Match[str]) -> str:
        return row[1] + re.sub(r" *\d+(\.\d+)?", " <measured>", row[2])

    return MEASUREMENT_ROW.sub(mask_row, JSON_MEASUREMENT.sub(r"\1<measured>", text))


def mask_times(text: str) -> str:
    return CURSOR_TIME.sub("<time>", TIME.sub("<time>", text))


class IdMask:
    """Names each id after the case that first showed it, so that a reply with the wrong id still differs."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def apply(self, text: str, case: str) -> str:
        new_ids = [found for found in dict.fromkeys(UUID.findall(text)) if found not in self.names]
        for number, found in enumerate(new_ids, 1):
            self.names[found] = f"<id {number} of {case}>"
            self.names[found[-12:]] = f"<end of id {number} of {case}>"
        return ID_OR_ITS_END.sub(lambda found: self.names.get(found[0], found[0]), text)
