"""What a column's name suggests. No name decides a role without the values to support it."""

import re
from enum import Enum, auto
from functools import lru_cache

_SUBJECT = (
    "(subj(ect)?|patient|participant|person|individual|respondent|volunteer|proband|donor|animal"
    "|mouse|speaker|user|customer|client|sample|specimen|sujet|sujeto|paciente|probe)"
)
_UNIT = f"({_SUBJECT}|pat|pt|case|record|child|student|member|employee|family|household|plant)"
_NUMBER = "(no|nr|num|number|numero|nummer)"
_DATE = "(date|datetime|timestamp|dob|birthdate|birthday|datum|fecha|dt)"


class Suggests(Enum):
    SUBJECT_ID = auto()  # patient_id: it can be nothing else.
    SUBJECT = auto()  # Or what a pupil studies.
    ID = auto()  # Or the code of a category, such as colour_id.
    COUNTER = auto()
    DATE = auto()
    REMARK = auto()


_PATTERNS = {
    Suggests.SUBJECT_ID: f"{_UNIT} ?(id|code|name|{_NUMBER})|(id|no|nr) {_UNIT}|p?id|mrn|usubjid",
    Suggests.SUBJECT: f"{_SUBJECT}|name",
    Suggests.ID: "(.* )?(id|uuid|guid)|id .*",
    Suggests.COUNTER: f"index|idx|key|(row|obs|serial|seq|run) ?(id|{_NUMBER})?|{_NUMBER}|.* n[or]",
    Suggests.DATE: f"(?!.*(since|to date|days|age at))(.* )?{_DATE}( .*)?|.*(visit|start|end)date",
    Suggests.REMARK: "(.* )?(remark|note|comment|bemerkung|remarque|kommentar)(s|en)?",
}
_ANY = re.compile("|".join(f"(?P<{kind.name}>{text})" for kind, text in _PATTERNS.items()))
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_NUMBER_SIGNS = str.maketrans({"°": "o", "º": "o", "#": " no ", "№": " no "})

OF_SUBJECTS = (Suggests.SUBJECT_ID, Suggests.SUBJECT, Suggests.ID)
OF_ROWS = (*OF_SUBJECTS, Suggests.COUNTER)


@lru_cache(maxsize=4096)
def suggested_by(name: str) -> Suggests | None:
    words = _WORD_BREAK.sub(" ", name[:100].translate(_NUMBER_SIGNS)).strip().lower()
    return Suggests[str(found.lastgroup)] if (found := _ANY.fullmatch(words)) else None
