"""What a column's name suggests. No name decides a role without the values to support it."""

import re
from enum import Enum, auto
from functools import lru_cache

_SUBJECT = (
    "(subj(ect)?|patient(in)?|participante?|person|individual|respondent|volunteer|proband|donor"
    "|animal|mouse|rat|cow|dog|pig|horse|bird|speaker|user|customer|client|sample|specimen|sujet"
    "|sujeto|soggetto|paciente|paziente|probe|versuchsperson|vp|teilnehmer|proefpersoon|muestra"
    "|amostra|[eé]chantillon|пациент|患者|被験者)"
)
_UNIT = (
    f"({_SUBJECT}n?|pat|pt|case|record|child|student|member|employee|family|household|plant|tier)"
)
_NUMBER = "(no|nr|num|number|n[uú]m[eé]ro|nummer|номер|番号|编号)"
_DATE = (
    r"(date\d?|datetime|timestamp|dob|birthday|\w*datum|fecha|дата|日付|日期"
    "|(birth|visit|exam|start|end|test|sample|scan|order|entry)(date|dt))"
)


class Suggests(Enum):
    SUBJECT_ID = auto()  # patient_id: it can be nothing else.
    SUBJECT = auto()  # Or what a pupil studies.
    ID = auto()  # Or the code of a category, such as colour_id.
    COUNTER = auto()
    DATE = auto()
    EVENT = auto()  # created_at: a date, if its values could be.
    REMARK = auto()


_PATTERNS = {
    Suggests.SUBJECT_ID: f"{_UNIT} ?(id|code|name|{_NUMBER})|(id|{_NUMBER}) (d[eou] )?{_UNIT}"
    "|[prs]?id|eid|mrn|usubjid",
    Suggests.SUBJECT: f"{_SUBJECT}|name",
    Suggests.ID: "(.* )?(id|uuid|guid)|id .*",
    Suggests.COUNTER: "index|idx|key|accession|barcode|(row|obs|serial|seq|run) ?(id|order)?"
    rf"|((row|obs|serial|seq|run|lab|order|invoice|accession) ?)?{_NUMBER}|.* n[or]|\w+nummer",
    Suggests.DATE: f"(?!.*(since|to date|days|age at))(.* )?{_DATE}( .*)?",
    Suggests.EVENT: ".*ed (at|on)|.*dt",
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
