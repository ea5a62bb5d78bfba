"""Which models can descend further."""

from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel
from dbl.models._descent.committee import CommitteeStudent
from dbl.models._descent.parliament import ParliamentStudent, has_free_points
from dbl.models._descent.student import Student


def student_of(model: AnyModel) -> Student | None:
    """The model's labels are learned ones. Return None if its representatives cannot move."""
    if isinstance(model, CommitteeModel):
        return CommitteeStudent(model)
    return ParliamentStudent.of(model) if has_free_points(model) else None
